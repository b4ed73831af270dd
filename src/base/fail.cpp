#include "base/fail.h"

namespace fourlane {
namespace {

constexpr size_t longest_name = 200;

// The length of the control character at the start of UTF-8 `text`, or 0. Those that reorder or
// break a line count too.
size_t control_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return 1;
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return 2;
  if (byte(0) == 0xe2 && byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae) return 3;
  if (byte(0) == 0xe2 && byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9) return 3;
  return 0;
}

void append_escaped(std::string& out, std::string_view text) {
  size_t to_escape = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (to_escape == 0) to_escape = control_length(text.substr(i));
    if (to_escape == 0) {
      out += text[i];
      continue;
    }
    --to_escape;
    const auto byte = static_cast<uint8_t>(text[i]);
    out += "\\x";
    out += "0123456789abcdef"[byte >> 4];
    out += "0123456789abcdef"[byte & 15];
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
