#include "base/port.h"

namespace fourlane {

std::string describe(const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    if (!text.empty()) text += ", ";
    if (dimension.size) {
      text += std::to_string(*dimension.size);
    } else {
      text += dimension.name.empty() ? "?" : dimension.name;
    }
  }
  return text;
}

}  // namespace fourlane
