// The exponential and the logarithm in float64, and the functions that are made from them.
#include <cfloat>

#include "kernels/portable/element_loops/math.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

// Within this, exp(x) and exp(-x) are normal numbers.
constexpr double largest_exponent = 708;

// exp(x) = scale (1 + excess), where `scale` is a power of two.
struct Exponential {
  Doubles scale, excess;
};

[[gnu::always_inline]] inline Exponential exponential_parts(Doubles x) {
  const Doubles rounded = x * constant::log2_e + constant::rounder;
  const Doubles n = rounded - constant::rounder;
  const Doubles r = x - n * constant::ln2[0] - n * constant::ln2[1];
  return {power_of_two(rounded), r + exp_curve(r)};
}

[[gnu::always_inline]] inline Doubles exponential(Doubles x) {
  const auto [scale, excess] = exponential_parts(x);
  return (excess + constant::one) * scale;
}

[[gnu::always_inline]] inline Doubles exponential_minus_one(Doubles x) {
  const auto [scale, excess] = exponential_parts(x);
  return times_sign_of(abs(excess * scale + (scale - constant::one)), x);
}

Doubles logistic(Doubles x) { return constant::one / (constant::one + exponential(-x)); }

double library_logistic(double x) { return 1 / (1 + std::exp(-x)); }

Doubles hyperbolic_sine(Doubles x) {
  const Doubles e = exponential_minus_one(abs(x));
  return times_sign_of((e + e / (e + constant::one)) * constant::half, x);
}

Doubles hyperbolic_cosine(Doubles x) {
  const Doubles e = exponential(abs(x));
  return e * constant::half + constant::half / e;
}

Doubles hyperbolic_tangent(Doubles x) {
  const Doubles e = exponential_minus_one(abs(x + x));
  return times_sign_of(e / (e + 2 * constant::one), x);
}

// For a positive, normal number.
[[gnu::always_inline]] inline Doubles logarithm(Doubles x) {
  const auto [n, f] = binade_of(x);
  const Doubles s = f / (f + 2 * constant::one);
  const Doubles z = s * s;
  // 2 s = f - s f, so the largest term is exact.
  const Doubles rest = s * (f - z * polynomial(z, constant::log)) - n * constant::ln2[1];
  return n * constant::ln2[0] + (f - rest);
}

// ln(1 + x) for x >= 0. The last term undoes the rounding of the sum.
[[gnu::always_inline]] inline Doubles logarithm_of_one_plus(Doubles x) {
  const Doubles sum = x + constant::one;
  return logarithm(sum) + (x - (sum - constant::one)) / sum;
}

Doubles area_sine(Doubles x) {
  const Doubles square = x * x;
  const Doubles excess = abs(x) + square / (constant::one + sqrt(constant::one + square));
  return times_sign_of(logarithm_of_one_plus(excess), x);
}

Doubles area_cosine(Doubles x) {
  const Doubles t = x - constant::one;
  return logarithm_of_one_plus(t + sqrt(t * (x + constant::one)));
}

Doubles area_tangent(Doubles x) {
  const Doubles a = abs(x);
  return times_sign_of(logarithm_of_one_plus((a + a) / (constant::one - a)) * constant::half, x);
}

constexpr Range exponents{-largest_exponent, largest_exponent};
constexpr Range half_exponents{-largest_exponent / 2, largest_exponent / 2};
constexpr Range positive_normals{DBL_MIN, DBL_MAX};
// The squares of these are finite.
constexpr Range moderate{-1e150, 1e150};
constexpr Range moderate_from_one{1, 1e150};
constexpr Range fractions{DBL_EPSILON / 2 - 1, 1 - DBL_EPSILON / 2};

}  // namespace

ElementLoop* const exp = map_within<exponential, exponents, std::exp>;
ElementLoop* const expm1 = map_within<exponential_minus_one, exponents, std::expm1>;
ElementLoop* const log = map_within<logarithm, positive_normals, std::log>;
ElementLoop* const sigmoid = map_within<logistic, exponents, library_logistic>;
ElementLoop* const sinh = map_within<hyperbolic_sine, exponents, std::sinh>;
ElementLoop* const cosh = map_within<hyperbolic_cosine, exponents, std::cosh>;
ElementLoop* const tanh = map_within<hyperbolic_tangent, half_exponents, std::tanh>;
ElementLoop* const asinh = map_within<area_sine, moderate, std::asinh>;
ElementLoop* const acosh = map_within<area_cosine, moderate_from_one, std::acosh>;
ElementLoop* const atanh = map_within<area_tangent, fractions, std::atanh>;

}  // namespace fourlane::kernels::portable::element_loops
