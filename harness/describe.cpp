#include "describe.h"

#include "base/escape.h"

namespace harness {

std::string describe(const fourlane::TensorView& tensor) {
  const std::vector<fourlane::Dimension> sizes(tensor.shape.begin(), tensor.shape.end());
  return name_of(tensor.type) + ("[" + fourlane::describe(sizes) + "]");
}

std::string describe(const std::exception& error) {
  const auto* ours = dynamic_cast<const fourlane::Error*>(&error);
  return fourlane::escaped(
      ours != nullptr ? name_of(ours->code()) + std::string(": ") + error.what() : error.what());
}

}  // namespace harness
