// The discrete Fourier transform of any length, in float64 and in O(n log n).
#pragma once

#include "plan/planning.h"

namespace fourlane {

struct Complex {
  double real, imaginary;

  Complex conjugate() const { return {real, -imaginary}; }
};

// Its tables last as long as the plan, and its working memory while the node's steps run.
class Fourier {
 public:
  Fourier(Planning& p, size_t length);

  // Where the caller puts `length` values.
  Complex* input(const StepContext& context) const { return context.at<Complex>(buffers_); }
  // The forward transform of the input, which is lost.
  const Complex* transform(const StepContext& context) const;

 private:
  Complex* mixed_radix(Complex* data, Complex* spare) const;

  size_t length_;
  // The length itself, unless that has a large prime factor. Then it is a power of two, and
  // Bluestein's chirp makes the transform a convolution.
  size_t size_;
  Complex* roots_;
  Complex* chirp_ = nullptr;
  Complex* chirp_spectrum_ = nullptr;
  Address buffers_;
};

}  // namespace fourlane
