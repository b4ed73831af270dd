// What needs the tables of Unicode, or of exact decimals. The host has those, so the download need
// not. text_host.cpp asks the C library, and wasm/full/text_host.cpp takes its place in the
// package.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fourlane::text_host {

enum class Case : bool { lower, upper };

std::string in_case(Case wanted, std::string_view text);

// Whether some character from `first` to `last` is `character`, but for its case.
bool has_any_case_of(char32_t first, char32_t last, char32_t character);

// Whether the character has a general category, such as "Lu", or a script, such as "Script=Greek".
// The result is absent if the host knows no such property.
std::optional<bool> has_property(std::string_view property, char32_t character, bool ignores_case);

// The nearest double to digits and an exponent, such as "31415e-4".
double nearest_double(const std::string& numeral);

}  // namespace fourlane::text_host
