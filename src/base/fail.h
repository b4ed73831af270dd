// Messages and throwing. std::format would add 300 KB to the download.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "data_type.h"
#include "error.h"
#include "shape.h"

namespace fourlane {

// A name that came from a model or a user. It is shown in quotes, and shortened if very long.
struct Quoted {
  std::string_view text;
};

// One argument of a message. It refers to its value, so it must not outlive the call.
class MessagePart {
 public:
  template <std::integral Integer>
  MessagePart(Integer number) : kind_(Kind::number), number_(static_cast<int64_t>(number)) {}
  MessagePart(std::string_view text) : kind_(Kind::text), text_(text) {}
  MessagePart(const char* text);
  MessagePart(const std::string& text) : MessagePart(std::string_view(text)) {}
  MessagePart(Quoted name) : kind_(Kind::quoted), text_(name.text) {}
  MessagePart(DataType type) : MessagePart(name_of(type)) {}
  MessagePart(const Shape& shape) : kind_(Kind::shape), shape_(&shape) {}
  MessagePart(const std::vector<int64_t>& list) : kind_(Kind::list), list_(&list) {}

  void append_to(std::string& out) const;

 private:
  enum class Kind : uint8_t { number, text, quoted, shape, list };
  Kind kind_;
  union {
    int64_t number_;
    std::string_view text_;
    const Shape* shape_;
    const std::vector<int64_t>* list_;
  };
};

// Replaces each "{}" with the next part. Control characters in the parts are escaped, so that a
// name from a model cannot steer a terminal.
std::string fill_in(const char* pattern, std::initializer_list<MessagePart> parts);

[[noreturn]] void throw_error(ErrorCode code, const char* pattern,
                              std::initializer_list<MessagePart> parts);

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const char* pattern, const Parts&... parts) {
  throw_error(code, pattern, {MessagePart(parts)...});
}

}  // namespace fourlane
