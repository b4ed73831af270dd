// Makes text from a model or a user safe to print, so that it cannot steer a terminal.
#pragma once

#include <string>
#include <string_view>

namespace fourlane {

// Control characters, and bytes that are not UTF-8, are written as in "\x1b". Text that has been
// escaped already stays as it is.
void append_escaped(std::string& out, std::string_view text);

inline std::string escaped(std::string_view text) {
  std::string out;
  append_escaped(out, text);
  return out;
}

}  // namespace fourlane
