// What the products share: cutting them into chunks, and finding their rows and their weights.
#pragma once

#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// The size of equal parts, in whole units, of which none is much above `most`.
inline size_t part_size(size_t size, size_t most, size_t unit) {
  const size_t parts = (size + most - 1) / most;
  return rounded_up((size + parts - 1) / parts, unit);
}

// Gives the offset of each row of A, one after another.
class RowWalk {
 public:
  explicit RowWalk(const Gemm& shape)
      : shape_(shape),
        line_start_(shape.first_row / shape.line_length * shape.line_stride),
        in_line_(shape.first_row % shape.line_length) {}

  size_t next() {
    const size_t offset = line_start_ + in_line_ * shape_.a_stride;
    if (++in_line_ == shape_.line_length) {
      in_line_ = 0;
      line_start_ += shape_.line_stride;
    }
    return offset;
  }

 private:
  const Gemm& shape_;
  size_t line_start_, in_line_;
};

// Stands in for a prefetch, which wasm lacks. One stream of loads leaves memory half idle, so this
// reads a byte of each cache line from many pages at once. It goes from byte `first` until it has
// passed `wanted`, stays within `size`, and returns how far it came.
[[gnu::noinline]] inline size_t fetch_ahead(const void* weights, size_t first, size_t wanted,
                                            size_t size) {
  constexpr size_t line = 64;
  constexpr size_t page = 4096;
  constexpr size_t pages = 16;
  const auto* const bytes = static_cast<const volatile uint8_t*>(weights);
  for (; first < wanted && first + pages * page <= size; first += pages * page) {
    for (size_t i = first; i < first + page; i += line) {
      for (size_t k = 0; k < pages; ++k) static_cast<void>(bytes[i + k * page]);
    }
  }
  return first;
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
