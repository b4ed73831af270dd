// Reading sequences and optionals from the .pb files of the ONNX tests.
#pragma once

#include <filesystem>
#include <vector>

#include "fourlane.h"

namespace harness {

struct StoredContainer {
  std::vector<fourlane::Tensor> tensors;
  bool has_value = true;

  fourlane::ContainerView view() const;
};

// A file does not say whether it is a SequenceProto or an OptionalProto, so `container` must.
StoredContainer read_container(const std::filesystem::path& path, fourlane::Container container);

}  // namespace harness
