// The inputs or the outputs of an operator, written as in "x:T weights:any bias:float32?".
//
// Each has a name, which is only for the reader, and one of the kinds below. A "?" marks one that
// may be left out, and a "..." after the last lets that one repeat. The text is read while
// compiling, so a slip in it is a compile error, and none of it is downloaded.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace fourlane {

class Signature {
 public:
  // In the text, each goes by its name here.
  enum class Kind : uint8_t {
    T,        // A tensor of one of the operator's `types`, the same wherever T stands.
    any,      // A tensor of any type.
    boolean,  // This and the next three are tensors of just that type.
    float32,
    int32,
    int64,
    index,     // A tensor of int32 or int64.
    sequence,  // A sequence of tensors of type T.
    value,     // Any tensor or container.
    inferred,  // An output whose type the operator's `infer` sets.
  };

  constexpr Signature() = default;
  consteval Signature(const char* text) {
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view word = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), word.size() + 1));
      if (repeats_) only_the_last_may_repeat();
      repeats_ = take_suffix(word, "...");
      const bool is_optional = take_suffix(word, "?");
      entries_.at(size_++) = kind_in(word) | (is_optional ? optional_bit : 0);
    }
  }

  // How many are written, of which the last may repeat.
  size_t size() const { return size_; }
  bool repeats() const { return repeats_; }
  // Past the end, these tell of the last.
  Kind kind(size_t i) const { return static_cast<Kind>(entry(i) & ~optional_bit); }
  bool is_optional(size_t i) const { return (entry(i) & optional_bit) != 0; }

 private:
  static constexpr uint8_t optional_bit = 0x10;

  // These have no body: a call of one is the compile error, and its name is the message.
  static void only_the_last_may_repeat();
  static void expected_a_name_a_colon_and_a_kind();

  static consteval bool take_suffix(std::string_view& word, std::string_view suffix) {
    if (!word.ends_with(suffix)) return false;
    word.remove_suffix(suffix.size());
    return true;
  }

  static consteval uint8_t kind_in(std::string_view word) {
    uint8_t kind = 0;
    for (const std::string_view name : {":T", ":any", ":boolean", ":float32", ":int32", ":int64",
                                        ":index", ":sequence", ":value", ":inferred"}) {
      if (word.ends_with(name)) return kind;
      ++kind;
    }
    expected_a_name_a_colon_and_a_kind();
    return kind;
  }

  uint8_t entry(size_t i) const { return entries_[std::min<size_t>(i, size_ - 1)]; }

  uint8_t size_ = 0;
  bool repeats_ = false;
  std::array<uint8_t, 14> entries_{};
};

// Some of the first 16 inputs of an operator, by their positions.
class InputSet {
 public:
  constexpr InputSet() = default;
  consteval InputSet(std::initializer_list<uint8_t> positions) {
    for (const uint8_t i : positions) bits_ |= 1u << i;
  }

  bool contains(size_t i) const { return i < 16 && (bits_ >> i & 1) != 0; }

 private:
  uint16_t bits_ = 0;
};

}  // namespace fourlane
