// Elementary functions on vectors. Every coefficient comes from a minimax fit of the relative
// error over the stated interval; docs/operators.md gives the bounds that the tests hold.
#pragma once

#include <limits>

#include "kernels/simd/simd.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

// Horner's rule, from the highest power down.
template <class... Coefficients>
Floats polynomial(Floats x, float highest, Coefficients... rest) {
  Floats sum = highest;
  ((sum = mul_add(sum, x, rest)), ...);
  return sum;
}

// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
inline constexpr float ln2_high = 0.693359375f;
inline constexpr float ln2_low = -2.12194440e-4f;

// x = n ln 2 + remainder, with |remainder| <= ln 2 / 2.
struct Octaves {
  Floats remainder;
  Ints biased_n;  // n + 127 in the low nine bits.
};

inline Octaves split_octaves(Floats x) {
  // A sum with 1.5 * 2^23 is rounded to an integer, which its low bits then hold.
  constexpr float rounder = 12582912.0f + 127;
  const Floats shifted = mul_add(x, 1.44269504f, rounder);
  const Floats n = shifted - rounder;
  return {mul_add(n, -ln2_low, mul_add(n, -ln2_high, x)), bits(shifted)};
}

inline Floats power_of_two(Ints biased_n) { return from_bits(biased_n << 23); }

// exp(r) for |r| <= ln 2 / 2.
inline Floats exp_near_zero(Floats r) {
  return polynomial(r, 0.00829028338f, 0.0418980978f, 0.166676372f, 0.499991477f, 0.999999702f,
                    1.0f);
}

// exp(x) for x <= 0. Results under 1e-38 may be 0.
inline Floats exp_of_nonpositive(Floats x) {
  // From -87.7 down, n is -127, for which power_of_two() gives exactly 0.
  const Octaves split = split_octaves(max(x, -88.0f));
  return exp_near_zero(split.remainder) * power_of_two(split.biased_n);
}

inline Floats exp(Floats x) {
  const Octaves split = split_octaves(clamp(x, -105.0f, 89.0f));
  // 2^n in two factors reaches both the subnormals and infinity.
  const Ints twice_biased = (split.biased_n + 127) & 511;
  const Ints half = twice_biased >> 1;
  return exp_near_zero(split.remainder) * power_of_two(half) * power_of_two(twice_biased - half);
}

// exp(x) - 1 for x <= 0, with no cancellation near 0.
inline Floats expm1_of_nonpositive(Floats x) {
  const Octaves split = split_octaves(max(x, -20.0f));
  const Floats r = split.remainder;
  const Floats curve =
      polynomial(r, 0.00138825178f, 0.00836653821f, 0.0416672006f, 0.166665435f, 0.49999997f);
  const Floats scale = power_of_two(split.biased_n);
  return mul_add(mul_add(r * r, curve, r), scale, scale - 1.0f);
}

inline Floats log(Floats x) {
  const Mask subnormal = x < std::numeric_limits<float>::min();
  const Floats normal = select(subnormal, x * 8388608.0f, x);
  // normal = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  constexpr int32_t sqrt_half_bits = 0x3f3504f3;
  const Ints exponent = (bits(normal) - sqrt_half_bits) >> 23;
  const Floats f = from_bits(bits(normal) - (exponent << 23)) - 1.0f;
  const Floats n = to_floats(exponent) - select(subnormal, Floats(23.0f), Floats(0.0f));
  const Floats curve =
      polynomial(f, -0.0762185603f, 0.129044935f, -0.132429853f, 0.141818136f, -0.166090816f,
                 0.200019747f, -0.250015825f, 0.333333254f, -0.499999881f);
  const Floats finite = mul_add(n, ln2_high, mul_add(n, ln2_low, mul_add(f * f, curve, f)));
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
  return select(x > 0.0f, 1.0f, e) / (e + 1.0f);
}

inline Floats erf(Floats x) {
  constexpr float rounds_to_one = 3.92f;
  const Floats a = abs(x);
  const Floats s = a * a;
  const Floats above = polynomial(s, 2.05008678e-06f, 0.000284883572f, 0.00376564171f,
                                  0.0527487993f, 0.190407008f, 1.12837911f);
  const Floats below = polynomial(s, 3.80917554e-05f, 0.00116254203f, 0.014969266f, 0.114109337f,
                                  0.502076566f, 1.0f);
  return with_sign_of(select(a >= rounds_to_one, 1.0f, min(a * above / below, 1.0f)), x);
}

// The standard normal distribution function. Unlike (1 + erf) / 2, it keeps its left tail.
inline Floats normal_cdf(Floats x) {
  const Floats t = 1.0f / mul_add(abs(x), 0.3f, 1.0f);
  const Floats curve = polynomial(t, 0.0359317362f, -0.158276007f, 0.208206624f, -0.055393856f,
                                  0.129469201f, 0.0996374935f, 0.120798357f, 0.119626388f);
  const Floats tail = t * curve * exp_of_nonpositive(x * x * -0.5f);
  return select(x > 0.0f, 1.0f - tail, tail);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
