#include "kernels/portable/normal.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

template <class Real>
void box_muller(const BitsOf<Real>* radii, const BitsOf<Real>* angles, size_t count, Real* y) {
  constexpr bool is_float = std::is_same_v<Real, float>;
  using Word = BitsOf<Real>;
  using Reals = Vector<Real>;
  using Words = Vector<Word>;
  constexpr int fraction_bits = std::numeric_limits<Real>::digits - 1;
  constexpr Word top_bit = Word{1} << (8 * sizeof(Word) - 1);
  const auto signed_value = [](Words words) {
    return __builtin_convertvector(reinterpret_cast<Vector<std::make_signed_t<Word>>>(words),
                                   Reals);
  };

  // Taylor's series of atanh(x) / x and of sin(x) / x, in powers of x^2.
  constexpr size_t terms = is_float ? 6 : 9;
  Real atanh_series[terms];
  Real sine_series[terms];
  Real sine_term = 1;
#pragma GCC unroll 1
  for (size_t k = 0; k < terms; ++k) {
    const auto power = static_cast<Real>(2 * k + 1);
    atanh_series[k] = 1 / power;
    sine_series[k] = sine_term;
    sine_term /= -(power + 1) * (power + 2);
  }

  for (size_t i = 0; i < count; i += lanes_of<Real>) {
    // 1 - u = m / 2^n, with m from sqrt(1/2) to sqrt(2), and ln m = 2 atanh((m - 1) / (m + 1)).
    const auto bits = reinterpret_cast<Words>(signed_value(load<Word>(radii + i) >> 1 | top_bit) *
                                              (-1 / static_cast<Real>(top_bit)));
    const Words n = (std::bit_cast<Word>(std::numbers::sqrt2_v<Real>) - bits) >> fraction_bits;
    const auto m = reinterpret_cast<Reals>(bits + (n << fraction_bits));
    const Reals ratio = (m - 1) / (m + 1);
    // As a signed number, v is from -1/2 to 1/2, and cos(2 pi v) = sin(2 pi (1/4 - |v|)).
    const auto distance = reinterpret_cast<Words>(signed_value(load<Word>(angles + i))) & ~top_bit;
    const Reals angle = (static_cast<Real>(top_bit) / 2 - reinterpret_cast<Reals>(distance)) *
                        (std::numbers::pi_v<Real> / static_cast<Real>(top_bit));
    Reals atanh{};
    Reals sine{};
#pragma GCC unroll 1
    for (size_t k = terms; k > 0; --k) {
      atanh = atanh * (ratio * ratio) + atanh_series[k - 1];
      sine = sine * (angle * angle) + sine_series[k - 1];
    }
    Reals radius = 2 * std::numbers::ln2_v<Real> * signed_value(n) - 4 * ratio * atanh;
    for (size_t lane = 0; lane < lanes_of<Real>; ++lane) radius[lane] = std::sqrt(radius[lane]);
    store(y + i, radius * angle * sine);
  }
}

template void box_muller(const uint32_t*, const uint32_t*, size_t, float*);
template void box_muller(const uint64_t*, const uint64_t*, size_t, double*);

}  // namespace fourlane::kernels::portable
