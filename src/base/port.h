#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data_type.h"

namespace fourlane {

// One axis of a declared shape: a fixed size, or free and perhaps named.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
};

// An input or an output of a model.
struct Port {
  std::string name;
  DataType type = DataType::unknown;
  // Absent where even the rank is not declared.
  std::optional<std::vector<Dimension>> shape;
  // An input with a default value, which need not be fed.
  bool has_default = false;
};

}  // namespace fourlane
