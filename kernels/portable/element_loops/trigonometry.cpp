#include <cfloat>
#include <numbers>

#include "kernels/portable/element_loops/math.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

using std::numbers::pi;

// Up to here, an angle has fewer than 2^20 quarter turns.
constexpr Range angles{-1.6e6, 1.6e6};
constexpr Range sines{-1, 1};
constexpr Range finite{-DBL_MAX, DBL_MAX};

// `x`, negated where the lowest bit of `count` is set.
Doubles negated_if_odd(Doubles x, Words count) {
  return as<double>(as<uint64_t>(x) ^ (count << 63));
}

// These two give the angle within pi / 2 of 0 that has the sine of x + shift pi, where `shift` is 0
// or 1/2. The first holds for fewer than 2^20 half turns.
[[gnu::always_inline]] inline Doubles folded(Doubles x, double shift) {
  const Doubles rounded = x * constant::inverse_pi + shift + constant::rounder;
  const Doubles n = rounded - constant::rounder - shift;
  return negated_if_odd(x - n * constant::pi[0] - n * constant::pi[1], as<uint64_t>(rounded));
}

// For any float32. Its product with each part of 1 / pi is exact, and so is dropping whole turns.
[[gnu::noinline]] Doubles folded_from_afar(Doubles x, double shift) {
  Doubles half_turns = splat(constant::rounder);
  Doubles rest = splat(shift);
#pragma GCC unroll 1
  for (const double part : constant::inverse_pi_parts) {
    const Doubles turns = x * constant::half * part;
    rest += 2 * (turns - round(turns));
    const Doubles whole = round(rest);
    half_turns += whole;
    rest -= whole;
  }
  return negated_if_odd(rest * pi, as<uint64_t>(half_turns));
}

// An angle is `quarters` quarter turns, and a rest that has this sine and cosine.
struct ReducedAngle {
  Words quarters;
  Doubles sine, cosine;
};

[[gnu::always_inline]] inline ReducedAngle reduced(Doubles x) {
  const Doubles rounded = (x + x) * constant::inverse_pi + constant::rounder;
  const Doubles n = rounded - constant::rounder;
  const double* const parts = constant::half_pi;
  const Doubles r = x - n * parts[0] - n * parts[1] - n * parts[2] - n * parts[3];
  const Doubles z = r * r;
  return {as<uint64_t>(rounded), r + r * z * polynomial(z, constant::sine),
          z * (z * polynomial(z, constant::cosine) - constant::half) + constant::one};
}

Doubles sine_of(const ReducedAngle& angle) {
  const Doubles unsigned_sine = angle.quarters << 63 == 0 ? angle.sine : angle.cosine;
  return negated_if_odd(unsigned_sine, angle.quarters >> 1);
}

Doubles cosine_of(const ReducedAngle& angle) {
  return sine_of({angle.quarters + 1, angle.sine, angle.cosine});
}

Doubles sine(Doubles x) { return times_sign_of(sine_of(reduced(abs(x))), x); }

Doubles cosine(Doubles x) { return cosine_of(reduced(x)); }

Doubles tangent(Doubles x) {
  const ReducedAngle angle = reduced(abs(x));
  const auto is_even = angle.quarters << 63 == 0;
  return times_sign_of(
      (is_even ? angle.sine : -angle.cosine) / (is_even ? angle.cosine : angle.sine), x);
}

// The angle of the point (x, y), neither of which is negative.
[[gnu::always_inline]] inline Doubles angle_of(Doubles y, Doubles x) {
  constexpr double tan_pi_eighths = std::numbers::sqrt2 - 1;
  const Doubles shorter = min(x, y);
  const Doubles longer = max(x, y);
  // Past pi / 8, the angle is measured from pi / 4.
  const auto is_far = shorter > longer * tan_pi_eighths;
  const Doubles zero{};
  const Doubles t = (shorter - (is_far ? longer : zero)) / (longer + (is_far ? shorter : zero));
  const Doubles z = t * t;
  const Doubles right_angle = splat(constant::half) * pi;
  const Doubles angle = t + t * z * polynomial(z, constant::arctangent) +
                        (is_far ? right_angle * constant::half : zero);
  return y > x ? right_angle - angle : angle;
}

// sqrt(1 - x^2), with no cancellation near 1.
Doubles other_leg(Doubles x) { return sqrt((constant::one - x) * (constant::one + x)); }

Doubles arcsine(Doubles x) { return times_sign_of(angle_of(abs(x), other_leg(x)), x); }

Doubles arccosine(Doubles x) {
  const Doubles angle = angle_of(other_leg(x), abs(x));
  return x < 0 ? pi - angle : angle;
}

Doubles arctangent(Doubles x) { return times_sign_of(angle_of(abs(x), splat(constant::one)), x); }

Doubles full_angle(Doubles y, Doubles x) {
  const Doubles acute = angle_of(abs(y), abs(x));
  const Doubles angle = times_sign_of(x < 0 ? pi - acute : acute, y);
  const Doubles size = abs(x) + abs(y);
  const auto is_covered = as<int64_t>(size > 1e-300) & as<int64_t>(size < 1e300);
  return all(is_covered) ? angle : patched(angle, is_covered, y, x, std::atan2);
}

}  // namespace

void float_sine(bool is_cosine, const float* x, float* y, size_t count) {
  const double shift = is_cosine ? 0.5 : 0;
  // Twice as far, since this counts half turns.
  const double largest = 2 * angles.high * constant::one;
  for (size_t i = 0; i + 2 <= count; i += 2) {
    const Doubles given = load_as_doubles(x + i);
    const auto is_covered = as<int64_t>(abs(given) <= largest);
    Doubles r = folded(given, shift);
    if (!all(is_covered)) r = is_covered ? r : folded_from_afar(given, shift);
    const Doubles z = r * r;
    store_as_floats(y + i, r * (z * polynomial(z, constant::float_sine) + constant::one));
  }
  if (count % 2 != 0) {
    float pair[] = {x[count - 1], 0};
    float_sine(is_cosine, pair, pair, 2);
    y[count - 1] = pair[0];
  }
}

ElementLoop* const sin = map_within<sine, angles, std::sin>;
ElementLoop* const cos = map_within<cosine, angles, std::cos>;
ElementLoop* const tan = map_within<tangent, angles, std::tan>;
ElementLoop* const asin = map_within<arcsine, sines, std::asin>;
ElementLoop* const acos = map_within<arccosine, sines, std::acos>;
ElementLoop* const atan = map_within<arctangent, finite, std::atan>;
ElementLoop* const atan2 = map_vectors<double, full_angle>;

}  // namespace fourlane::kernels::portable::element_loops
