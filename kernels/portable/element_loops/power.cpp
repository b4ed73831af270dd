#include <algorithm>
#include <cfloat>
#include <limits>

#include "kernels/portable/element_loops/math.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// NaN passes.
Doubles within(Doubles x, double bound) { return min(max(x, splat(-bound)), splat(bound)); }

// A power is the exponential of the exponent's product with a logarithm. Each of these two ways
// keeps enough bits of that for its type.

struct ForFloat32 {
  using Logarithm = Doubles;  // To base 2.

  static Logarithm logarithm(Doubles n, Doubles f) {
    const Doubles s = f / (f + 2 * constant::one);
    return n + s * polynomial(s * s, constant::float_log2);
  }

  static Doubles power(Logarithm logarithm, Doubles exponent) {
    const Doubles product = within(exponent * logarithm, 256 * constant::one);
    const Doubles rounded = product + constant::rounder;
    const Doubles r = product - (rounded - constant::rounder);
    return (r * polynomial(r, constant::float_exp2) + constant::one) * power_of_two(rounded);
  }
};

struct ForFloat64 {
  // A natural logarithm as a sum, whose high part has 26 bits.
  struct Logarithm {
    Doubles high, low;
  };

  // It is 2 s + 2 s^3 / 3 + ..., with s = f / (2 + f). An exponent may multiply the error by 745,
  // so the first two terms are kept exact.
  static Logarithm logarithm(Doubles n, Doubles f) {
    const double one_third = constant::one / 3;
    const Doubles inverse = constant::one / (f + 2 * constant::one);
    const Doubles s_high = head<17>(f * inverse);
    const Doubles f_high = head<26>(f);
    const Doubles s_low = (f - 2 * s_high - s_high * f_high - s_high * (f - f_high)) * inverse;
    const Doubles s = s_high + s_low;
    const Doubles z = s * s;
    const Doubles two_cubes = 2 * s_high * (s_high * s_high);
    const Doubles third = head<26>(two_cubes * one_third);
    const Doubles left_over =
        two_cubes - 2 * third - third + 2 * s_low * (z + s_high * (s + s_high));
    const Doubles rest = s * z * z * polynomial(z, constant::log_tail) +
                         (left_over * one_third + 2 * s_low + n * constant::ln2[1]);
    const Doubles whole = n * constant::ln2[0];
    const Doubles high = head<26>(whole + 2 * s_high + third + rest);
    return {high, whole - high + 2 * s_high + third + rest};
  }

  static Doubles power(const Logarithm& logarithm, Doubles exponent) {
    const Doubles estimate = exponent * logarithm.high;
    const Doubles bounded = within(estimate, 1100 * constant::one);
    const Doubles exponent_high = head<26>(exponent);
    const Doubles high = bounded == estimate ? exponent_high * logarithm.high : bounded;
    const Doubles low = (exponent - exponent_high) * logarithm.high + exponent * logarithm.low;

    const Doubles rounded = bounded * constant::log2_e + constant::rounder;
    const Doubles n = rounded - constant::rounder;
    const Doubles r_high = high - n * constant::ln2[0];
    const Doubles r_low = (bounded == estimate ? low : Doubles{}) - n * constant::ln2[1];
    const Doubles sum = constant::one + r_high;
    const Doubles mantissa =
        sum + (constant::one - sum + r_high + r_low + exp_curve(r_high + r_low));
    // 2^n in two factors reaches both the subnormals and infinity.
    const Doubles half = n * constant::half + constant::rounder;
    return mantissa * power_of_two(half) * power_of_two(rounded - half + constant::rounder);
  }
};

// As binade_of(), for any magnitude. For 0, infinity and NaN, `n` is the logarithm.
[[gnu::noinline]] Binade any_binade_of(Doubles x) {
  const auto is_subnormal = x < DBL_MIN;
  const auto [n, f] = binade_of(is_subnormal ? x * 0x1p54 : x);
  return {x == 0 ? splat(-infinity) : is_subnormal ? n - 54 : x < infinity ? n : x, f};
}

// Makes C's pow() of `y`, which is the power of the magnitude of `x`.
[[gnu::noinline]] Doubles with_special_cases(Doubles y, Doubles x, Doubles exponent) {
  y = ((exponent == 0) | (abs(x) == 1)) ? splat(1.0) : y;
  const auto is_whole = floor(exponent) == exponent;
  const auto is_odd = is_whole & (floor(exponent * 0.5) != exponent * 0.5);
  y = is_odd ? times_sign_of(y, x) : y;
  const auto is_undefined = (x < 0) & (x > -infinity) & ~is_whole;
  return is_undefined ? splat(std::numeric_limits<double>::quiet_NaN()) : y;
}

// The logarithms of a run come first, since the processor overlaps short iterations much better.
template <class Way>
void real_power(const std::byte* a, const std::byte* b, std::byte* y, size_t count) {
  constexpr size_t run_bytes = 64 * vector_bytes;
  typename Way::Logarithm logarithms[run_bytes / vector_bytes];
  const size_t bytes = count * sizeof(double);
  for (size_t first = 0; first < bytes; first += run_bytes) {
    const size_t last = std::min(bytes, first + run_bytes);
    auto* logarithm = logarithms;
    for (size_t i = first; i < last; i += vector_bytes) {
      const Doubles x = abs(load<double>(a + i));
      const auto is_normal = (x >= DBL_MIN * constant::one) & (x <= DBL_MAX * constant::one);
      const auto [n, f] = all(as<int64_t>(is_normal)) ? binade_of(x) : any_binade_of(x);
      *logarithm++ = Way::logarithm(n, f);
    }
    logarithm = logarithms;
    for (size_t i = first; i < last; i += vector_bytes) {
      const Doubles x = load<double>(a + i);
      const Doubles exponent = load<double>(b + i);
      const Doubles power = Way::power(*logarithm++, exponent);
      const bool is_final = all(as<int64_t>((x > 0) & (power >= 0)));
      store(y + i, is_final ? power : with_special_cases(power, x, exponent));
    }
  }
}

template <bool BaseIsSigned, bool ExponentIsSigned>
uint64_t power_of_integers(uint64_t base, uint64_t exponent) {
  if (ExponentIsSigned && static_cast<int64_t>(exponent) < 0) {
    if (BaseIsSigned && base == UINT64_MAX) return exponent % 2 == 0 ? 1 : base;
    return base == 0 ? INT64_MAX : base == 1 ? 1 : 0;
  }
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) power *= exponent % 2 != 0 ? base : 1;
  return power;
}

}  // namespace

void float_power(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                 size_t count) {
  real_power<ForFloat32>(a, b, y, count);
}

void double_power(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                  size_t count) {
  real_power<ForFloat64>(a, b, y, count);
}

void power_by_products(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                       size_t count) {
  const double exponent = *reinterpret_cast<const double*>(b);
  const auto halves = static_cast<int>(2 * std::fabs(exponent));
  const Doubles one = splat(constant::one);
  for (size_t i = 0; i < count * sizeof(double); i += vector_bytes) {
    Doubles x = load<double>(a + i);
    Doubles power = one;
    if (halves % 2 != 0) {
      // Unlike a square root, a power ignores the sign of 0 and of infinity, which doubling keeps.
      x = x + x == x ? abs(x) : x;
      power = sqrt(x);
    }
    for (int k = 1; k < halves; k += 2) power *= x;
    store(y + i, exponent < 0 ? one / power : power);
  }
}

ElementLoop* integer_power(bool base_is_signed, bool exponent_is_signed) {
  if (!exponent_is_signed) return &map_scalars<uint64_t, power_of_integers<false, false>>;
  return base_is_signed ? &map_scalars<uint64_t, power_of_integers<true, true>>
                        : &map_scalars<uint64_t, power_of_integers<false, true>>;
}

}  // namespace fourlane::kernels::portable::element_loops
