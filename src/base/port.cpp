#include "base/port.h"

#include "base/engines.h"

namespace fourlane {

const char* name_of(Container container) {
  static constexpr const char* names[] = {"a tensor",    "a sequence",
                                          "an optional", "an optional sequence",
                                          "a map",       "a sequence of maps"};
  return is_full_engine() ? names[static_cast<size_t>(container)] : "a tensor";
}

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
