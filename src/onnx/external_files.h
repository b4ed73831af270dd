#pragma once

#include <map>

#include "onnx/protobuf.h"

namespace fourlane::onnx {

// The other files that a model's tensors lie in.
class ExternalFiles {
 public:
  void add(const std::string& name, ByteRange tensor);

  // Each once, in the model's order.
  const std::vector<std::string>& names() const { return names_; }

  // Throws `badModel` if `given` lacks one of them, or has something that is plainly not it. It
  // asks for all before it reports a missing one, so that a caller learns every name.
  void check(ByteSource& model, const ExternalData& given);

 private:
  std::vector<std::string> names_;
  // From the start of a file's first tensor to the end of its last.
  std::map<std::string, ByteRange> spans_;
};

}  // namespace fourlane::onnx
