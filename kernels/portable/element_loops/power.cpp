#include <cfloat>
#include <limits>

#include "kernels/portable/element_loops/math.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

// (2^n m)^exponent. In float64, the error of the logarithm stays far below a float32's last place.
[[gnu::always_inline]] inline Doubles raised(Doubles n, Doubles m, Doubles exponent) {
  const Doubles s = (m - constant::one) / (m + constant::one);
  const Doubles logarithm = exponent * (n + s * polynomial(s * s, constant::float_log2));
  const Doubles bounded = min(max(logarithm, splat(-256.0)), splat(256.0));
  const Doubles rounded = bounded + constant::rounder;
  const Doubles r = bounded - (rounded - constant::rounder);
  return (r * polynomial(r, constant::float_exp2) + constant::one) * power_of_two(rounded);
}

[[gnu::always_inline]] inline Floats power_of_floats(Floats x, Floats exponent) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Floats magnitude = abs(x);
  const auto is_subnormal = magnitude < FLT_MIN;
  const auto bits = as<int32_t>(is_subnormal ? magnitude * 0x1p23f : magnitude);
  // The magnitude is 2^n m, with m between sqrt(1/2) and sqrt(2).
  constexpr int32_t sqrt_half_bits = 0x3f3504f3;
  const Vector<int32_t> shift = (bits - sqrt_half_bits) >> 23;
  const Floats m = as<float>(as<uint32_t>(bits) - (as<uint32_t>(shift) << 23));
  Floats n = __builtin_convertvector(shift - (is_subnormal & 23), Floats);
  n = magnitude == 0 ? splat(-infinity) : magnitude < infinity ? n : magnitude;

  Floats y = to_floats(raised(low_doubles(n), low_doubles(m), low_doubles(exponent)),
                       raised(high_doubles(n), high_doubles(m), high_doubles(exponent)));
  y = ((exponent == 0) | (magnitude == 1)) ? splat(1.0f) : y;
  if (!any(as<int32_t>(x) >> 31)) return y;

  const auto is_whole = floor(exponent) == exponent;
  const auto is_odd = is_whole & (floor(exponent * 0.5f) != exponent * 0.5f);
  const auto is_undefined = (x < 0) & (x > -infinity) & ~is_whole;
  y = as<float>(as<int32_t>(y) ^ (as<int32_t>(x) & is_odd & INT32_MIN));
  return is_undefined ? splat(std::numeric_limits<float>::quiet_NaN()) : y;
}

double power_of_doubles(double x, double exponent) { return std::pow(x, exponent); }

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

void float_power(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* y,
                 size_t count) {
  map_vectors<float, power_of_floats>(a, b, c, y, count);
}

void double_power(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* y,
                  size_t count) {
  map_scalars<double, power_of_doubles>(a, b, c, y, count);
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
