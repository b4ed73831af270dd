// Linked before the engine's library, these take the place of its own.
#include "ops/common/text_host.h"

#include "wasm/js_value.h"

namespace fourlane::text_host {
namespace {

using wasm::JsValue;

// `members` is what stands in the brackets of a class.
std::optional<bool> is_in_class(const std::string& members, char32_t character, bool ignores_case) {
  const double answer =
      JsValue::module().call("isInClass", members, character, ignores_case).number();
  return answer < 0 ? std::nullopt : std::optional(answer != 0);
}

void append_member(std::string& members, char32_t character) {
  members += "\\u{";
  for (int shift = 20; shift >= 0; shift -= 4)
    members += "0123456789abcdef"[character >> shift & 15];
  members += '}';
}

}  // namespace

std::string in_case(Case wanted, std::string_view text) {
  return JsValue(text).call(wanted == Case::upper ? "toUpperCase" : "toLowerCase").text();
}

bool has_any_case_of(char32_t first, char32_t last, char32_t character) {
  std::string range;
  append_member(range, first);
  range += '-';
  append_member(range, last);
  return is_in_class(range, character, /*ignores_case=*/true) == true;
}

std::optional<bool> has_property(std::string_view property, char32_t character, bool ignores_case) {
  std::string member = "\\p{";
  member += property;
  member += '}';
  return is_in_class(member, character, ignores_case);
}

// JavaScript converts whatever an import returns as a double.
double nearest_double(const std::string& numeral) { return JsValue(numeral).number(); }

}  // namespace fourlane::text_host
