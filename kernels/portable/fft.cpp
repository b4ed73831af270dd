#include "kernels/portable/fft.h"

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Pair = Vector<double>;

// i z
Pair turned(Pair z) { return __builtin_shufflevector(-z, z, 1, 2); }

// A factor, in the form that multiplies fastest.
struct Factor {
  Pair real, imaginary;

  Factor() = default;
  explicit Factor(const Complex& z) : real{z.real, z.real}, imaginary{-z.imaginary, z.imaginary} {}

  Pair times(Pair z) const { return z * real + __builtin_shufflevector(z, z, 1, 0) * imaginary; }
};

// Writes the transform of `terms`, with its bins `stride` apart. Root k of the radix is
// roots[k * stride] too.
template <size_t Radix>
[[gnu::always_inline]] inline void butterfly(size_t radix, Pair* terms, const Complex* roots,
                                             size_t stride, Complex* to) {
  if constexpr (Radix == 2) {
    store(to, terms[0] + terms[1]);
    store(to + stride, terms[0] - terms[1]);
  } else if constexpr (Radix == 4) {
    const Pair even_sum = terms[0] + terms[2];
    const Pair even_difference = terms[0] - terms[2];
    const Pair odd_sum = terms[1] + terms[3];
    const Pair odd_difference = turned(terms[1] - terms[3]);
    store(to, even_sum + odd_sum);
    store(to + stride, even_difference - odd_difference);
    store(to + 2 * stride, even_sum - odd_sum);
    store(to + 3 * stride, even_difference + odd_difference);
  } else {
    // Opposite terms have conjugate roots, so their sum meets only cosines, and their difference
    // only sines. Opposite bins then differ by a sign.
    Pair total = terms[0];
    for (size_t j = 1; 2 * j < radix; ++j) {
      const Pair sum = terms[j] + terms[radix - j];
      terms[radix - j] = turned(terms[j] - terms[radix - j]);
      terms[j] = sum;
      total += sum;
    }
    store(to, total);
    for (size_t bin = 1; 2 * bin < radix; ++bin) {
      Pair cosines = terms[0];
      Pair sines{};
      for (size_t j = 1, k = bin; 2 * j < radix; ++j) {
        cosines += terms[j] * roots[k * stride].real;
        sines += terms[radix - j] * roots[k * stride].imaginary;
        k = k + bin < radix ? k + bin : k + bin - radix;
      }
      store(to + bin * stride, cosines + sines);
      store(to + (radix - bin) * stride, cosines - sines);
    }
  }
}

// With a Radix of 0, it is `any_radix`, which is odd.
template <size_t Radix>
[[gnu::noinline]] void pass(size_t done, size_t any_radix, size_t rest, const Complex* roots,
                            const Complex* from, Complex* to) {
  constexpr size_t room = Radix != 0 ? Radix : largest_radix;
  const size_t radix = Radix != 0 ? Radix : any_radix;
  for (size_t k = 0; k < done; ++k, from += radix * rest, to += rest) {
    Factor twiddles[room];
    for (size_t j = 1; j < radix; ++j) twiddles[j] = Factor(roots[j * k * rest]);
    for (size_t i = 0; i < rest; ++i) {
      Pair terms[room];
      terms[0] = load<double>(from + i);
      for (size_t j = 1; j < radix; ++j)
        terms[j] = twiddles[j].times(load<double>(from + j * rest + i));
      butterfly<Radix>(radix, terms, roots, done * rest, to + i);
    }
  }
}

}  // namespace

void fft_pass(size_t done, size_t radix, size_t rest, const Complex* roots, const Complex* from,
              Complex* to) {
  const auto kernel = radix == 4 ? pass<4> : radix == 2 ? pass<2> : pass<0>;
  kernel(done, radix, rest, roots, from, to);
}

void multiply_complex(const Complex* a, const Complex* b, size_t count, Conjugate conjugate,
                      Complex* y) {
  const Pair before{1, conjugate == Conjugate::factor ? -1.0 : 1.0};
  const Pair after{1, conjugate == Conjugate::product ? -1.0 : 1.0};
  for (size_t i = 0; i < count; ++i)
    store(y + i, Factor(b[i]).times(load<double>(a + i) * before) * after);
}

template <class Real>
void read_line(const ComplexLine& line, const Real* x, Complex* to) {
  const auto [count, stride, parts, sign] = line;
  for (size_t i = 0; i < count; ++i) {
    const Real* const sample = x + i * stride;
    store(to + i, Pair{sample[0], parts == 2 ? sign * sample[1] : 0});
  }
}

template <class Real>
void write_line(const ComplexLine& line, const Complex* from, double divisor, Real* y) {
  const auto [count, stride, parts, sign] = line;
  const Pair divisors{divisor, sign * divisor};
  for (size_t i = 0; i < count; ++i) {
    const auto sample = __builtin_convertvector(load<double>(from + i) / divisors + Pair{-0.0, 0.0},
                                                Vector<Real, 2>);
    y[i * stride] = sample[0];
    if (parts == 2) y[i * stride + 1] = sample[1];
  }
}

template void read_line(const ComplexLine&, const float*, Complex*);
template void read_line(const ComplexLine&, const double*, Complex*);
template void write_line(const ComplexLine&, const Complex*, double, float*);
template void write_line(const ComplexLine&, const Complex*, double, double*);

}  // namespace fourlane::kernels::portable
