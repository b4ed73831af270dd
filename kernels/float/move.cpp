#include "kernels/portable/move.h"

#include <cstring>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void copy_matrix(size_t rows, size_t columns, const float* from, size_t from_stride, float* to,
                 size_t to_stride) {
  // In wasm, memcpy() is a call out of the module, which pays only for a long row.
  constexpr size_t long_row = 256;
  for (size_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    if (columns >= long_row) {
      std::memcpy(to, from, columns * sizeof(float));
    } else {
      for_each_vector(columns, [&](size_t i, size_t n) { store(to + i, load(from + i, n), n); });
    }
  }
}

void transpose_matrix(size_t rows, size_t columns, const float* from, size_t from_stride, float* to,
                      size_t to_stride) {
  const auto bytes = [](size_t floats) { return static_cast<ptrdiff_t>(floats * sizeof(float)); };
  portable::copy_items(
      {.item_size = sizeof(float),
       .rows = columns,
       .columns = rows,
       .from = {reinterpret_cast<const std::byte*>(from), bytes(1), bytes(from_stride)},
       .to = {reinterpret_cast<std::byte*>(to), bytes(to_stride), bytes(1)}});
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
