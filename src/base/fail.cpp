#include "base/fail.h"

#include <algorithm>
#include <bit>

namespace fourlane {
namespace {

constexpr size_t longest_name = 200;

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

template <class List>
void append_list(std::string& out, const List& list) {
  out += '[';
  for (const auto& number : list) {
    if (out.back() != '[') out += ", ";
    MessagePart(number).append_to(out);
  }
  out += ']';
}

}  // namespace

const char* name_of(ErrorCode code) {
  static constexpr const char* names[] = {
      "badModel", "unsupported",  "badInput",  "badType",      "badShape",
      "badAxis",  "badAttribute", "badIndex",  "badLabel",     "badOffsets",
      "limit",    "outOfMemory",  "notFinite", "badCheckpoint"};
  return names[static_cast<size_t>(code)];
}

MessagePart::MessagePart(const char* text) : MessagePart(std::string_view(text)) {}

void MessagePart::append_to(std::string& out) const {
  switch (kind_) {
    case Kind::number: out += std::to_string(number_); break;
    case Kind::text: append_escaped(out, text_); break;
    case Kind::shape: append_list(out, *shape_); break;
    case Kind::list: append_list(out, *list_); break;
    case Kind::quoted:
      out += '"';
      append_escaped(out, text_.substr(0, longest_name));
      out += text_.size() > longest_name ? "...\"" : "\"";
      break;
  }
}

std::string fill_in(const char* pattern, std::initializer_list<MessagePart> parts) {
  std::string out;
  const MessagePart* part = parts.begin();
  for (; *pattern != '\0'; ++pattern) {
    if (pattern[0] == '{' && pattern[1] == '}' && part != parts.end()) {
      (part++)->append_to(out);
      ++pattern;
    } else {
      out += *pattern;
    }
  }
  return out;
}

void throw_error(ErrorCode code, const char* pattern, std::initializer_list<MessagePart> parts) {
  throw Error(code, fill_in(pattern, parts));
}

}  // namespace fourlane
