#include "plan/location.h"

#include "base/fail.h"

namespace fourlane {

std::string Location::describe() const {
  std::string text = origin->describe();
  const char* separator = " with ";
  for (const auto& [type, shape] : inputs) {
    if (type == DataType::unknown) continue;
    text += fill_in("{}{}{}", {separator, type, shape});
    separator = ", ";
  }
  if (input_count > most_shown) text += ", ...";
  return text;
}

}  // namespace fourlane
