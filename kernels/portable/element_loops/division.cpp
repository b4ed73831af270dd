// Quotients of integers, and remainders. No target divides vectors of integers, so those of
// ordinary size are divided as float64, in which the results are exact.
#include "kernels/portable/element_loops/math.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

// Gives a remainder the sign of the divisor.
Doubles to_modulus(Doubles rest, Doubles divisor) {
  return times_sign_of(rest, divisor) < 0 ? rest + divisor : rest;
}

template <Division Result>
uint64_t divided_unsigned(uint64_t a, uint64_t b) {
  if (b == 0) return 0;
  return Result == Division::quotient ? a / b : a % b;
}

[[gnu::noinline]] uint64_t divided_signed(Division result, int64_t a, int64_t b) {
  // The lowest integer over -1 would trap.
  if (b == 0 || b == -1) return result == Division::quotient ? 0 - static_cast<uint64_t>(a) : 0;
  if (result == Division::quotient) return a / b;
  const int64_t rest = a % b;
  const bool crosses = result == Division::modulus && rest != 0 && (rest < 0) != (b < 0);
  return crosses ? rest + b : rest;
}

template <Division Result>
Words divided_integers(Words a, Words b) {
  const Words origin = as<uint64_t>(splat(constant::rounder));
  const Words moved_a = a + origin;
  const Words moved_b = b + origin;
  // From -2^51 up to 2^51, the sum leaves the exponent as it was.
  if (any(((moved_a ^ origin) | (moved_b ^ origin)) >> 52)) {
    return Words{divided_signed(Result, a[0], b[0]), divided_signed(Result, a[1], b[1])};
  }
  const Doubles dividend = as<double>(moved_a) - constant::rounder;
  const Doubles divisor = as<double>(moved_b) - constant::rounder;
  Doubles result = trunc(dividend / divisor);
  if (Result != Division::quotient) result = dividend - result * divisor;
  if (Result == Division::modulus) result = to_modulus(result, divisor);
  return as<uint64_t>(result + constant::rounder) - origin;
}

template <Division Result>
Doubles divided_reals(Doubles a, Doubles b) {
  const Doubles divisor = abs(b);
  const Doubles times = trunc(abs(a) / divisor);
  // With the divisor in two parts and `times` small, each product and difference is exact.
  const Doubles high = head<26>(divisor);
  const Doubles magnitude = abs(a) - times * high - times * (divisor - high);
  // The magnitude is negative if the quotient was rounded up to an integer.
  const auto is_exact = as<int64_t>(times < 0x1p24) & as<int64_t>(magnitude >= 0);
  Doubles rest = times_sign_of(magnitude, a);
  if (!all(is_exact)) rest = patched(rest, is_exact, a, b, std::fmod);
  return Result == Division::modulus ? to_modulus(rest, b) : rest;
}

}  // namespace

ElementLoop* real_remainder(Division result) {
  return result == Division::remainder ? &map_vectors<double, divided_reals<Division::remainder>>
                                       : &map_vectors<double, divided_reals<Division::modulus>>;
}

ElementLoop* integer_division(Division result, Type type) {
  using enum Division;
  if (type == Type::uint64) {
    return result == quotient ? &map_scalars<uint64_t, divided_unsigned<quotient>>
                              : &map_scalars<uint64_t, divided_unsigned<remainder>>;
  }
  if (result == quotient) return &map_vectors<uint64_t, divided_integers<quotient>>;
  return result == remainder ? &map_vectors<uint64_t, divided_integers<remainder>>
                             : &map_vectors<uint64_t, divided_integers<modulus>>;
}

}  // namespace fourlane::kernels::portable::element_loops
