// Elementary functions on vectors. docs/onnx.md gives the errors that the tests hold.
#pragma once

#include <limits>

#include "kernels/simd/simd.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

// These are defined in another file, so that the compiler loads each once, before a loop. As
// literals they would be slower, since V8 rebuilds a vector literal in every iteration, with three
// instructions. As members of a struct they would be loaded inside the loop.
// NOLINTBEGIN(bugprone-dynamic-static-initializers): math.cpp gives each a literal.
namespace math {
extern const float one;
extern const float rounder;  // integer_origin
extern const int32_t pair_of_ones;
extern const int32_t nibble_masks[4];
extern const int32_t byte_masks[2];
// The low bits of each byte, and of each half of a word.
extern const int32_t nibble_of_bytes, nibble_of_halves, byte_of_halves;
// Which bits of a float32 a half float fills, and 2^102: see PanelWidener.
extern const int32_t float16_bits, bfloat16_bits;
extern const float panel_scale;
// As a factor of dot_pairs(), it shifts the low half of a word left by 13 bits.
extern const int32_t low_half_shifter;
extern const float log2_e;
// -ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
extern const float minus_ln2_high, minus_ln2_low;
// 1.5 * 2^23 + 127. A sum with it is rounded to an integer, which its low bits then hold.
extern const float exponent_rounder;
// Here n is -127, for which power_of_two() gives exactly 0.
extern const float exp_underflow;
extern const float exp[6];        // exp(r), for |r| <= ln 2 / 2
extern const float expm1[5];      // (exp(r) - 1 - r) / r^2, likewise
extern const float log1p[9];      // (ln(1 + f) - f) / f^2, for 1 + f from sqrt(1/2) to sqrt(2)
extern const float erf_above[6];  // erf(x) / x as a fraction in x^2, up to where it rounds to 1
extern const float erf_below[6];
extern const float normal_tail[8];  // See normal_cdf().
}  // namespace math
// NOLINTEND(bugprone-dynamic-static-initializers)

template <size_t Count>
Floats polynomial(Floats x, const float (&coefficients)[Count]) {
  Floats sum = coefficients[0];
  for (size_t i = 1; i < Count; ++i) sum = mul_add(sum, x, coefficients[i]);
  return sum;
}

// x = n ln 2 + remainder, with |remainder| <= ln 2 / 2.
struct RangeReduction {
  Floats remainder;
  Ints biased_n;  // n + 127 in the low nine bits.
};

inline RangeReduction reduce_range(Floats x) {
  const Floats shifted = mul_add(x, math::log2_e, math::exponent_rounder);
  const Floats n = shifted - math::exponent_rounder;
  return {mul_add(n, math::minus_ln2_low, mul_add(n, math::minus_ln2_high, x)), bits(shifted)};
}

inline Floats power_of_two(Ints biased_n) { return from_bits(biased_n << 23); }

// exp(x) for x <= 0. Results under 1e-38 may be 0.
inline Floats exp_of_nonpositive(Floats x) {
  const RangeReduction reduced = reduce_range(max(x, math::exp_underflow));
  return polynomial(reduced.remainder, math::exp) * power_of_two(reduced.biased_n);
}

inline Floats exp(Floats x) {
  const RangeReduction reduced = reduce_range(clamp(x, -105.0f, 89.0f));
  // 2^n in two factors reaches both the subnormals and infinity.
  const Ints twice_biased = (reduced.biased_n + 127) & 511;
  const Ints half = twice_biased >> 1;
  return polynomial(reduced.remainder, math::exp) * power_of_two(half) *
         power_of_two(twice_biased - half);
}

// exp(x) - 1 for x <= 0, with no cancellation near 0.
inline Floats expm1_of_nonpositive(Floats x) {
  const RangeReduction reduced = reduce_range(max(x, math::exp_underflow));
  const Floats r = reduced.remainder;
  const Floats curve = polynomial(r, math::expm1);
  const Floats scale = power_of_two(reduced.biased_n);
  return mul_add(mul_add(r * r, curve, r), scale, scale - math::one);
}

inline Floats log(Floats x) {
  const Mask subnormal = x < std::numeric_limits<float>::min();
  const Floats normal = select(subnormal, x * 8388608.0f, x);
  // normal = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  constexpr int32_t sqrt_half_bits = 0x3f3504f3;
  const Ints exponent = (bits(normal) - sqrt_half_bits) >> 23;
  const Floats f = from_bits(bits(normal) - (exponent << 23)) - 1.0f;
  const Floats n = to_floats(exponent) - select(subnormal, Floats(23.0f), Floats(0.0f));
  const Floats curve = polynomial(f, math::log1p);
  const Floats finite =
      mul_add(-n, math::minus_ln2_high, mul_add(-n, math::minus_ln2_low, mul_add(f * f, curve, f)));
  const Floats at_ends = select(x == 0.0f, -infinity, select(x < 0.0f, not_a_number, x));
  return select((x > 0.0f) & (x < infinity), finite, at_ends);
}

// ln(1 + x) for finite x >= 0. The last factor undoes the rounding of the sum.
inline Floats log1p(Floats x) {
  const Floats sum = x + 1.0f;
  return select(sum == 1.0f, x, log(sum) * (x / (sum - 1.0f)));
}

inline Floats tanh(Floats x) {
  const Floats e = expm1_of_nonpositive(abs(x) * -2.0f);
  return with_sign_of(abs(e / (e + 2.0f)), x);
}

inline Floats sigmoid(Floats x) {
  const Floats e = exp_of_nonpositive(-abs(x));
  return select(x > 0.0f, math::one, e) / (e + math::one);
}

inline Floats erf(Floats x) {
  constexpr float rounds_to_one = 3.92f;
  const Floats a = abs(x);
  const Floats s = a * a;
  const Floats above = polynomial(s, math::erf_above);
  const Floats below = polynomial(s, math::erf_below);
  return with_sign_of(select(a >= rounds_to_one, 1.0f, min(a * above / below, 1.0f)), x);
}

// The standard normal distribution function. Unlike (1 + erf) / 2, it keeps its left tail.
inline Floats normal_cdf(Floats x) {
  const Floats t = 1.0f / mul_add(abs(x), 0.3f, 1.0f);
  const Floats curve = polynomial(t, math::normal_tail);
  const Floats tail = t * curve * exp_of_nonpositive(x * x * -0.5f);
  return select(x > 0.0f, 1.0f - tail, tail);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
