#include "ops/extra/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace fourlane {
namespace {

namespace portable = kernels::portable;

// exp(-2 pi i part / whole). Multiples of a right angle are exact.
Complex root(uint64_t part, uint64_t whole) {
  const uint64_t quarters = 4 * (part % whole);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % whole) / static_cast<double>(whole);
  Complex result{std::cos(angle), -std::sin(angle)};
  for (uint64_t i = 0; i < quarters / whole; ++i) result = {result.imaginary, -result.real};
  return result;
}

// 4, or else the least factor, or 0 if that is above the largest radix.
size_t radix_of(size_t length) {
  if (length % 4 == 0) return 4;
  for (size_t radix = 2; radix <= portable::largest_radix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

// The size of the transform that is run for `length` values: see Fourier::size_.
size_t size_for(size_t length) {
  for (size_t rest = length; rest > 1; rest /= radix_of(rest)) {
    if (radix_of(rest) == 0)
      return checked_size(static_cast<int64_t>(std::bit_ceil(uint64_t{2} * length)));
  }
  return length;
}

}  // namespace

Fourier::Fourier(Planning& p, size_t length, bool is_shared)
    : length_(length), size_(size_for(length)) {
  buffers_ = p.scratch(DataType::float64, {is_shared ? p.threads() : 1, 2, size_, 2}).address;
  for (size_t pass = 0, rest = size_; rest > 1; rest /= radices_[pass++])
    radices_[pass] = static_cast<uint8_t>(radix_of(rest));
  roots_ = p.table<Complex>(size_);
  for (size_t i = 0; i < size_; ++i) roots_[i] = root(i, size_);
  if (size_ == length) return;

  chirp_ = p.table<Complex>(length);
  auto* const kernel = p.table<Complex>(size_);
  std::fill_n(kernel, size_, Complex{});
  // Bluestein's inverse transform divides by the size, which is folded into the kernel here.
  const double share = 1 / static_cast<double>(size_);
  for (size_t i = 0; i < length; ++i) {
    chirp_[i] = root(uint64_t{i} * i, uint64_t{2} * length);
    kernel[i] =
        kernel[(size_ - i) % size_] = {chirp_[i].real * share, -chirp_[i].imaginary * share};
  }
  chirp_spectrum_ = mixed_radix(kernel, p.table<Complex>(size_));
}

// The result is in either of the two arrays.
Complex* Fourier::mixed_radix(Complex* data, Complex* spare) const {
  for (size_t pass = 0, done = 1; done < size_; done *= radices_[pass++]) {
    portable::fft_pass(done, radices_[pass], size_ / (done * radices_[pass]), roots_, data, spare);
    std::swap(data, spare);
  }
  return data;
}

const Complex* Fourier::transform(Complex* input) const {
  using portable::Conjugate;
  Complex* const spare = input + size_;
  if (chirp_ == nullptr) return mixed_radix(input, spare);
  portable::multiply_complex(input, chirp_, length_, Conjugate::neither, input);
  std::fill(input + length_, input + size_, Complex{});
  portable::multiply_complex(mixed_radix(input, spare), chirp_spectrum_, size_, Conjugate::product,
                             input);
  portable::multiply_complex(mixed_radix(input, spare), chirp_, length_, Conjugate::factor, input);
  return input;
}

}  // namespace fourlane
