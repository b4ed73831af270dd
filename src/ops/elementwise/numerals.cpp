// Casts between numbers and strings. printf() and strtod() would add several KB to the download.
#include "ops/elementwise/numerals.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/common/text_host.h"
#include "ops/common/wide.h"
#include "plan/strings.h"

namespace fourlane {
namespace {

void prepend_digits(std::string& text, uint64_t value, int least_digits = 1) {
  char digits[20];
  char* first = std::end(digits);
  for (; value > 0 || least_digits > 0; value /= 10, --least_digits)
    *--first = static_cast<char>('0' + value % 10);
  text.insert(0, first, std::end(digits) - first);
}

// All digits of a positive double, and the power of 10 that the first stands for.
std::string exact_digits(double x, int& exponent) {
  constexpr uint32_t group_base = 1'000'000'000;
  auto carry = static_cast<uint64_t>(std::frexp(x, &exponent) * 0x1p53);
  const int zeros = std::countr_zero(carry);
  carry >>= zeros;
  const int power_of_2 = exponent - 53 + zeros;
  // Groups of 9 digits, from the last. Dividing by 2 is multiplying by 5, and moving the point.
  uint32_t groups[90];
  size_t count = 0;
  for (int left = std::abs(power_of_2);;) {
    for (; carry > 0; carry /= group_base) groups[count++] = carry % group_base;
    if (left == 0) break;
    uint64_t factor = 1;
    for (; left > 0 && factor < group_base; --left) factor *= power_of_2 < 0 ? 5 : 2;
    for (size_t i = 0; i < count; ++i, carry /= group_base) {
      carry += groups[i] * factor;
      groups[i] = carry % group_base;
    }
  }
  std::string digits;
  for (size_t i = 0; i < count; ++i) prepend_digits(digits, groups[i], i + 1 < count ? 9 : 1);
  exponent = static_cast<int>(digits.size()) - 1 + std::min(power_of_2, 0);
  return digits;
}

// As printf's "%.8g", for a number that has no sign.
std::string real_text(double x) {
  constexpr int precision = 8;
  if (x == 0 || !std::isfinite(x)) return x == 0 ? "0" : x > 0 ? "INF" : "NaN";
  int exponent = 0;
  std::string digits = exact_digits(x, exponent);
  const size_t significant = digits.find_last_not_of('0') + 1;
  const bool rounds_up =
      significant > precision && digits[precision] >= '5' &&
      (digits[precision] > '5' || significant > precision + 1 || digits[precision - 1] % 2 != 0);
  digits.resize(std::min<size_t>(significant, precision));
  while (!digits.empty() && digits.back() == (rounds_up ? '9' : '0')) digits.pop_back();
  if (digits.empty()) {
    digits = "0";
    ++exponent;
  }
  if (rounds_up) ++digits.back();

  const bool is_plain = exponent >= -4 && exponent < precision;
  if (is_plain && exponent < 0) digits.insert(0, -exponent, '0');
  const size_t before_point = is_plain ? std::max(exponent, 0) + 1 : 1;
  if (digits.size() > before_point) {
    digits.insert(before_point, 1, '.');
  } else {
    digits.resize(before_point, '0');
  }
  if (is_plain) return digits;
  return fill_in("{}e{}{}{}", {digits, exponent < 0 ? "-" : "+", std::abs(exponent) < 10 ? "0" : "",
                               std::abs(exponent)});
}

StringRef numeral_of(Domain domain, Wide value, BumpAllocator& memory) {
  std::string text;
  bool is_negative = domain != Domain::unsigned_integer && value.integer() < 0;
  if (domain == Domain::real) {
    is_negative = is_negative && !std::isnan(value.real);
    text = real_text(std::abs(value.real));
  } else {
    prepend_digits(text, is_negative ? 0 - value.bits : value.bits);
  }
  return new_string(memory, is_negative ? "-" : "", text);
}

// Reads a number from the start of a text.
class NumberReader {
 public:
  explicit NumberReader(std::string_view text) : rest_(text) {
    while (next() == ' ' || (next() >= '\t' && next() <= '\r')) rest_.remove_prefix(1);
    is_negative_ = take_sign();
  }

  // These return false if there is no number, or if 64 bits cannot hold the integer.
  bool read_integer(Domain domain, Wide& value) {
    const bool is_signed = domain == Domain::signed_integer;
    const uint64_t greatest = is_signed ? uint64_t{INT64_MAX} + is_negative_ : UINT64_MAX;
    uint64_t magnitude = 0;
    if (take_digits(magnitude).empty() || has_overflowed_ || magnitude > greatest) return false;
    value.bits = is_negative_ ? 0 - magnitude : magnitude;
    return true;
  }

  bool read_real(Wide& value) {
    // C would read a hexadecimal number, so this must not pass for 0.
    if (take_word("0x")) return false;
    double magnitude = take_word("inf") ? INFINITY : NAN;
    if (std::isnan(magnitude) && !take_word("nan") && !read_decimal(magnitude)) return false;
    value.real = is_negative_ ? -magnitude : magnitude;
    return true;
  }

 private:
  char next() const { return rest_.empty() ? '\0' : rest_[0]; }

  // Its letters may have either case.
  bool take_word(std::string_view word) {
    const auto is_same = [](char given, char wanted) {
      return given == wanted || (wanted >= 'a' && given == wanted - 0x20);
    };
    if (!std::ranges::equal(rest_.substr(0, word.size()), word, is_same)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // Returns whether it is a minus.
  bool take_sign() { return !take_word("+") && take_word("-"); }

  // Appends them to those of `value`.
  std::string_view take_digits(uint64_t& value) {
    const std::string_view start = rest_;
    for (; next() >= '0' && next() <= '9'; rest_.remove_prefix(1)) {
      const auto digit = static_cast<uint64_t>(next() - '0');
      has_overflowed_ = has_overflowed_ || value > UINT64_MAX / 10 || value * 10 + digit < digit;
      value = has_overflowed_ ? UINT64_MAX : value * 10 + digit;
    }
    return start.substr(0, start.size() - rest_.size());
  }

  bool read_decimal(double& magnitude) {
    uint64_t mantissa = 0;
    const std::string_view whole = take_digits(mantissa);
    const std::string_view fraction = take_word(".") ? take_digits(mantissa) : "";
    if (whole.empty() && fraction.empty()) return false;
    int64_t exponent = -std::ssize(fraction);
    if (take_word("e")) {
      const int sign = take_sign() ? -1 : 1;
      uint64_t written = 0;
      has_overflowed_ = false;
      take_digits(written);
      exponent += sign * static_cast<int64_t>(std::min<uint64_t>(written, uint64_t{1} << 40));
    }
    // Up to here both factors are exact as doubles, so there is only one rounding.
    if (mantissa > uint64_t{1} << 53 || std::abs(exponent) > 22) {
      magnitude = text_host::nearest_double(fill_in("{}{}e{}", {whole, fraction, exponent}));
      return true;
    }
    double power = 1;
    for (int64_t i = 0; i < std::abs(exponent); ++i) power *= 10;
    magnitude = exponent < 0 ? static_cast<double>(mantissa) / power
                             : static_cast<double>(mantissa) * power;
    return true;
  }

  std::string_view rest_;
  bool is_negative_ = false;
  bool has_overflowed_ = false;
};

// The type of a Wide that holds values of this one.
DataType wide_type(DataType type) {
  const Domain domain = domain_of(type);
  if (domain == Domain::real) return DataType::float64;
  return domain == Domain::signed_integer ? DataType::int64 : DataType::uint64;
}

}  // namespace

Operand formatted(Planning& p, const Operand& x) {
  BumpAllocator* const memory = &p.text_memory();
  const Domain domain = domain_of(x.type);
  const Address in = converted(p, x, wide_type(x.type)).address;
  const Operand y = p.scratch(DataType::string, x.shape);
  const Address out = y.address;
  const size_t count = x.elements();
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<StringRef>(out)[i] = numeral_of(domain, context.at<Wide>(in)[i], *memory);
  });
  return y;
}

Operand parsed(Planning& p, const Operand& x, DataType type) {
  const Domain domain = domain_of(type);
  const Operand numbers = p.scratch(wide_type(type), x.shape);
  const Address in = x.address;
  const Address out = numbers.address;
  const size_t count = x.elements();
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      NumberReader reader(context.at<StringRef>(in)[i].text());
      Wide& value = context.at<Wide>(out)[i];
      if (domain == Domain::real ? reader.read_real(value) : reader.read_integer(domain, value))
        continue;
      return Fault{ErrorCode::bad_input, "element {} is no number of that type",
                   static_cast<int64_t>(i)};
    }
    return Fault{};
  });
  return converted(p, numbers, type);
}

}  // namespace fourlane
