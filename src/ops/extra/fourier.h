// The discrete Fourier transform of any length, in float64 and in O(n log n).
#pragma once

#include "kernels/portable/fft.h"
#include "plan/planning.h"

namespace fourlane {

using kernels::portable::Complex;

// Its tables last as long as the plan, and its working memory while the node's steps run.
class Fourier {
 public:
  // If it `is_shared` between threads, each has working memory of its own.
  Fourier(Planning& p, size_t length, bool is_shared);

  // Where a thread puts `length` values.
  Complex* input(const StepContext& context, size_t thread) const {
    return context.at<Complex>(buffers_) + 2 * size_ * thread;
  }
  // The forward transform of such an input, which is lost.
  const Complex* transform(Complex* input) const;

 private:
  Complex* mixed_radix(Complex* data, Complex* spare) const;

  size_t length_;
  // The length itself, unless that has a large prime factor. Then it is a power of two, and
  // Bluestein's chirp makes the transform a convolution.
  size_t size_;
  // One for each pass. Their product is the size.
  uint8_t radices_[32] = {};
  Complex* roots_;
  Complex* chirp_ = nullptr;
  Complex* chirp_spectrum_ = nullptr;
  Address buffers_;
};

}  // namespace fourlane
