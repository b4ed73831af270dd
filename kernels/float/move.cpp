#include <algorithm>
#include <cstring>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// A tile of this side uses whole cache lines of both matrices.
constexpr size_t tile_side = 32;

[[gnu::noinline]] void transpose_tile(size_t rows, size_t columns, const float* from,
                                      size_t from_stride, float* to, size_t to_stride) {
  const size_t whole_rows = rows / lanes * lanes;
  const size_t whole_columns = columns / lanes * lanes;
  for (size_t column = 0; column < whole_columns; column += lanes) {
    for (size_t row = 0; row < whole_rows; row += lanes) {
      Floats square[lanes];
      for (size_t i = 0; i < lanes; ++i) square[i] = load(from + (row + i) * from_stride + column);
      transpose(square);
      for (size_t i = 0; i < lanes; ++i) store(to + (column + i) * to_stride + row, square[i]);
    }
  }
  const auto move = [&](size_t row, size_t column) {
    std::memcpy(to + column * to_stride + row, from + row * from_stride + column, sizeof(float));
  };
  for (size_t row = whole_rows; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) move(row, column);
  }
  for (size_t column = whole_columns; column < columns; ++column) {
    for (size_t row = 0; row < whole_rows; ++row) move(row, column);
  }
}

}  // namespace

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
  for (size_t column = 0; column < columns; column += tile_side) {
    for (size_t row = 0; row < rows; row += tile_side) {
      transpose_tile(std::min(tile_side, rows - row), std::min(tile_side, columns - column),
                     from + row * from_stride + column, from_stride, to + column * to_stride + row,
                     to_stride);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
