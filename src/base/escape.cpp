#include "base/escape.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace fourlane {
namespace {

// The length of the character at the start of `text`. It is 0 for a control, for one that reorders
// or breaks a line, and for what is not UTF-8, which a lenient decoder could take for a control.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  uint32_t code = first & 0x7f >> length;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t least[] = {0xa0, 0x800, 0x10000};
  const auto within = [&](uint32_t low, uint32_t high) { return code >= low && code <= high; };
  const bool is_refused = !within(least[length - 2], 0x10ffff) || within(0x2028, 0x202e) ||
                          within(0x2066, 0x2069) || within(0xd800, 0xdfff);
  return is_refused ? 0 : length;
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    const size_t length = printable_length(text);
    out += text.substr(0, length);
    if (length == 0) {
      const auto byte = static_cast<uint8_t>(text[0]);
      out += "\\x";
      out += "0123456789abcdef"[byte >> 4];
      out += "0123456789abcdef"[byte & 15];
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
}

}  // namespace fourlane
