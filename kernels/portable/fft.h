// The passes of a fast Fourier transform, in float64. A complex number is one vector.
#pragma once

#include <cstddef>

namespace fourlane::kernels::portable {

struct Complex {
  double real, imaginary;

  Complex conjugate() const { return {real, -imaginary}; }
};

inline constexpr size_t largest_radix = 64;

// One of Stockham's passes, which go to and fro between two arrays and need no reordering. The size
// of the transform is done x radix x rest, where `done` is the product of the radices before. The
// radix is 2, 4 or odd. roots[i] is exp(-2 pi i / size).
void fft_pass(size_t done, size_t radix, size_t rest, const Complex* roots, const Complex* from,
              Complex* to);

// y = a b, where `y` may be `a`. Either `a` or the product may be conjugated.
enum class Conjugate : unsigned char { neither, factor, product };
void multiply_complex(const Complex* a, const Complex* b, size_t count, Conjugate conjugate,
                      Complex* y);

// The samples of a line of a tensor.
struct ComplexLine {
  size_t count, stride;
  size_t parts;  // 1 for real numbers, and 2 for complex ones.
  // -1 to conjugate them, and else 1.
  double sign;
};

template <class Real>
void read_line(const ComplexLine& line, const Real* x, Complex* to);
// No imaginary part is -0.
template <class Real>
void write_line(const ComplexLine& line, const Complex* from, double divisor, Real* y);

}  // namespace fourlane::kernels::portable
