#include "ops/common/text_host.h"

#include <clocale>
#include <cstdlib>
#include <cwctype>

#include "base/fail.h"
#include "ops/common/utf8.h"

namespace fourlane::text_host {
namespace {

// The locale of the process may know only ASCII.
locale_t unicode_locale() {
  static const auto found = [] {
    for (const char* name : {"C.UTF-8", "en_US.UTF-8"}) {
      if (const auto locale = newlocale(LC_CTYPE_MASK, name, nullptr)) return locale;
    }
    fail(ErrorCode::unsupported, "the case of letters beyond ASCII needs the locale C.UTF-8");
  }();
  return found;
}

char32_t character_in_case(Case wanted, char32_t character) {
  return wanted == Case::upper ? towupper_l(character, unicode_locale())
                               : towlower_l(character, unicode_locale());
}

// The same for all cases of a letter. Turkish İ and ı are no cases of i.
char32_t folded(char32_t character) {
  if (character == U'İ' || character == U'ı') return character;
  return character_in_case(Case::lower, character_in_case(Case::upper, character));
}

}  // namespace

std::string in_case(Case wanted, std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size();)
    append_character(result, character_in_case(wanted, read_character(text, at)));
  return result;
}

bool has_any_case_of(char32_t first, char32_t last, char32_t character) {
  const char32_t wanted = folded(character);
  for (char32_t each = first; each <= last; ++each) {
    if (folded(each) == wanted) return true;
  }
  return false;
}

// The library's classes are not Unicode's.
std::optional<bool> has_property(std::string_view /*property*/, char32_t /*character*/,
                                 bool /*ignores_case*/) {
  return std::nullopt;
}

double nearest_double(const std::string& numeral) { return std::strtod(numeral.c_str(), nullptr); }

}  // namespace fourlane::text_host
