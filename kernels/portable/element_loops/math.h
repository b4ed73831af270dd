// What the loops that compute in float64 share.
#pragma once

#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {

// These are defined in another file, so that each is loaded once, before a loop: V8 would rebuild a
// vector literal in every iteration. A product with `one` does the same for any other number.
// NOLINTBEGIN(bugprone-dynamic-static-initializers): math.cpp gives each a literal.
namespace constant {
extern const double one, half;
// 1.5 * 2^52. A sum with it is rounded to an integer, which its low bits then hold.
extern const double rounder;
extern const double log2_e, inverse_pi;
// Each is a sum of parts. All parts but the last are short, so that their products with an integer
// of 20 bits are exact.
extern const double ln2[2], pi[2], half_pi[4];
// 1 / pi in parts of 24 bits, enough to reduce the largest float32.
extern const double inverse_pi_parts[8];

// Polynomials. Those named "float" are only as close as a float32 result needs.
extern const double float_sine[5];   // (sin(r) - r) / r^3 in r^2, for |r| <= pi / 2
extern const double sine[6];         // The same, for |r| <= pi / 4
extern const double cosine[6];       // (cos(r) - 1 + r^2 / 2) / r^4 in r^2, likewise
extern const double arctangent[11];  // (atan(t) - t) / t^3 in t^2, for |t| <= tan(pi / 8)
extern const double exp[10];         // (exp(r) - 1 - r) / r^2, for |r| <= ln 2 / 2
extern const double float_exp2[7];   // (2^r - 1) / r, for |r| <= 1 / 2
// With m = (1 + s) / (1 - s) between sqrt(1/2) and sqrt(2):
extern const double log[7];         // (ln(m) - 2 s) / s^3 in s^2
extern const double log_tail[8];    // (ln(m) - 2 s - 2 s^3 / 3) / s^5 in s^2
extern const double float_log2[5];  // log2(m) / s in s^2
}  // namespace constant
// NOLINTEND(bugprone-dynamic-static-initializers)

// The even and the odd powers are summed apart, which halves the chain of dependent operations.
template <size_t Count>
[[gnu::always_inline]] inline Doubles polynomial(Doubles x, const double (&coefficients)[Count]) {
  const Doubles square = x * x;
  Doubles sums[2] = {splat(coefficients[0]), splat(coefficients[1])};
#pragma GCC unroll 16
  for (size_t i = 2; i < Count; ++i) sums[i % 2] = sums[i % 2] * square + coefficients[i];
  return sums[Count % 2] * x + sums[1 - Count % 2];
}

// 2^n, from the sum of n and constant::rounder. The result must be a normal number.
inline Doubles power_of_two(Doubles rounded) {
  return as<double>((as<uint64_t>(rounded) << 52) + as<uint64_t>(splat(constant::one)));
}

// exp(r) - 1 - r, for |r| <= ln 2 / 2.
[[gnu::always_inline]] inline Doubles exp_curve(Doubles r) {
  return r * r * polynomial(r, constant::exp);
}

// x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
struct Binade {
  Doubles n, f;
};

// For a positive, normal number.
inline Binade binade_of(Doubles x) {
  constexpr uint64_t sqrt_half_bits = 0x3fe6a09e667f3bcd;
  const Words one = as<uint64_t>(splat(constant::one));
  const Words biased_n = (as<uint64_t>(x) + (one - sqrt_half_bits)) >> 52;
  const Words rounder = as<uint64_t>(splat(constant::rounder));
  return {as<double>(biased_n + rounder) - (constant::rounder + 1023),
          as<double>(as<uint64_t>(x) - (biased_n << 52) + one) - constant::one};
}

// The leading `Bits` bits of `x`. A product is exact if its factors have 53 bits between them.
template <int Bits>
Doubles head(Doubles x) {
  return as<double>(as<uint64_t>(x) >> (53 - Bits) << (53 - Bits));
}

// `y`, but with the C library's function of `x` in the lanes where `is_covered` is 0.
Doubles patched(Doubles y, Vector<int64_t> is_covered, Doubles x, double (*library)(double));
Doubles patched(Doubles y, Vector<int64_t> is_covered, Doubles a, Doubles b,
                double (*library)(double, double));

struct Range {
  double low, high;
};

// The loop of a function whose Formula holds in a range. The rest, which takes in NaN and the
// infinities, is left to the C library. A lane's result never depends on its neighbour.
template <Doubles Formula(Doubles), const Range& Covered, double Library(double)>
void map_within(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* y,
                size_t count) {
  const double low = Covered.low * constant::one;
  const double high = Covered.high * constant::one;
  for (size_t i = 0; i < count * sizeof(double); i += vector_bytes) {
    const Doubles x = load<double>(a + i);
    const auto is_covered = as<int64_t>(x >= low) & as<int64_t>(x <= high);
    const Doubles result = Formula(x);
    store(y + i, all(is_covered) ? result : patched(result, is_covered, x, Library));
  }
}

}  // namespace fourlane::kernels::portable::element_loops
