#include "ops/extra/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace fourlane {
namespace {

constexpr size_t largest_radix = 64;

Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// exp(-2 pi i part / whole). Multiples of a right angle are exact.
Complex root(uint64_t part, uint64_t whole) {
  const uint64_t quarters = 4 * (part % whole);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % whole) / static_cast<double>(whole);
  Complex result{std::cos(angle), -std::sin(angle)};
  for (uint64_t i = 0; i < quarters / whole; ++i) result = {result.imaginary, -result.real};
  return result;
}

// The least factor, or 0 if that is above the largest radix.
size_t radix_of(size_t length) {
  for (size_t radix = 2; radix <= largest_radix; ++radix) {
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

Fourier::Fourier(Planning& p, size_t length) : length_(length), size_(size_for(length)) {
  buffers_ = p.scratch(DataType::float64, {2, size_, 2}).address;
  roots_ = p.table<Complex>(size_);
  for (size_t i = 0; i < size_; ++i) roots_[i] = root(i, size_);
  if (size_ == length) return;

  chirp_ = p.table<Complex>(length);
  auto* const kernel = p.table<Complex>(size_);
  std::fill_n(kernel, size_, Complex{});
  // Bluestein's inverse transform divides by the size, which is folded into the kernel here.
  const Complex normalization{1 / static_cast<double>(size_), 0};
  for (size_t i = 0; i < length; ++i) {
    chirp_[i] = root(uint64_t{i} * i, uint64_t{2} * length);
    kernel[i] = kernel[(size_ - i) % size_] = chirp_[i].conjugate() * normalization;
  }
  chirp_spectrum_ = mixed_radix(kernel, p.table<Complex>(size_));
}

// Stockham's passes, which go to and fro between two arrays and need no reordering.
Complex* Fourier::mixed_radix(Complex* data, Complex* spare) const {
  for (size_t done = 1; done < size_; std::swap(data, spare)) {
    const size_t radix = radix_of(size_ / done);
    const size_t rest = size_ / done / radix;
    for (size_t k = 0; k < done * radix; ++k) {
      Complex* const to = spare + k * rest;
      const Complex* from = data + k % done * radix * rest;
      std::copy_n(from, rest, to);
      for (size_t j = 1, root_index = 0; j < radix; ++j) {
        root_index += k * rest;
        if (root_index >= size_) root_index -= size_;
        from += rest;
        for (size_t i = 0; i < rest; ++i) {
          const Complex term = from[i] * roots_[root_index];
          to[i] = {to[i].real + term.real, to[i].imaginary + term.imaginary};
        }
      }
    }
    done *= radix;
  }
  return data;
}

const Complex* Fourier::transform(const StepContext& context) const {
  Complex* const first = input(context);
  Complex* const second = first + size_;
  if (chirp_ == nullptr) return mixed_radix(first, second);
  for (size_t i = 0; i < size_; ++i) first[i] = i < length_ ? first[i] * chirp_[i] : Complex{};
  const Complex* const spectrum = mixed_radix(first, second);
  for (size_t i = 0; i < size_; ++i) first[i] = (spectrum[i] * chirp_spectrum_[i]).conjugate();
  Complex* const result = mixed_radix(first, second);
  for (size_t i = 0; i < length_; ++i) result[i] = result[i].conjugate() * chirp_[i];
  return result;
}

}  // namespace fourlane
