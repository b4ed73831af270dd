#include "base/fail.h"

#include "base/escape.h"

namespace fourlane {
namespace {

constexpr size_t longest_name = 200;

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
      "badModel", "unsupported",  "badInput",  "badType",       "badShape",
      "badAxis",  "badAttribute", "badIndex",  "badLabel",      "badOffsets",
      "limit",    "outOfMemory",  "notFinite", "badCheckpoint", "internal"};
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
