#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace fourlane {

// Reads the character at `at`, and moves past it. A byte that starts none is read as U+FFFD.
inline char32_t read_character(std::string_view text, size_t& at) {
  constexpr char32_t replacement = 0xfffd;
  const auto lead = static_cast<uint8_t>(text[at++]);
  if (lead < 0x80) return lead;
  const size_t following = std::countl_one(lead) - 1;
  if (following == 0 || following > 3 || following > text.size() - at) return replacement;
  char32_t character = lead & 0x3f >> following;
  for (const char byte : text.substr(at, following)) {
    if ((byte & 0xc0) != 0x80) return replacement;
    character = character << 6 | (byte & 0x3f);
  }
  if (character > 0x10ffff) return replacement;
  at += following;
  return character;
}

inline void append_character(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> following | character >> 6 * following));
  while (following-- > 0)
    text.push_back(static_cast<char>(0x80 | (character >> 6 * following & 0x3f)));
}

}  // namespace fourlane
