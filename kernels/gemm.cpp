#include <algorithm>

#include "kernels/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t tile_rows = accumulators / 2;

// Rows are taken in blocks that stay in cache while the panels of B pass over them.
constexpr size_t max_block_rows = 16 * accumulators;
constexpr size_t block_floats = 64 * 1024;

// Consecutive rows of a product. The list of rows is padded to whole tiles with its last entry.
struct Block {
  const Gemm& shape;
  const float* const* a_rows;
  size_t rows;
  const float* panels;
  const float* bias;
  const float* residual;
  float* c;
};

// The general form of a tile's last step, for one vector at the edge of C.
void finish_partial(const Block& block, size_t row, size_t column, Floats sum) {
  const Gemm& shape = block.shape;
  if (row >= block.rows || column >= shape.columns) return;
  const size_t count = std::min(lanes, shape.columns - column);
  const size_t at = row * shape.c_stride + column;
  if (block.residual != nullptr) sum += load(block.residual + at, count);
  store(block.c + at, clamp(sum, shape.clamp.low, shape.clamp.high), count);
}

// Computes `Panels` panels of columns for every row of the block, `Rows` at a time. It is a
// function of its own because V8 optimizes a function only between calls.
template <size_t Rows, size_t Panels>
[[gnu::noinline]] void multiply_tiles(const Block& block, size_t column) {
  constexpr size_t vectors = 2 * Panels;
  const Gemm& shape = block.shape;
  const size_t depth = shape.depth;
  const size_t last_panel_column = (shape.columns - 1) / panel_width * panel_width;

  Floats bias[vectors];
  for (size_t v = 0; v < vectors; ++v) {
    const size_t at = column + v * lanes;
    const bool present = block.bias != nullptr && at < shape.columns;
    bias[v] = present ? load(block.bias + at, std::min(lanes, shape.columns - at)) : 0.0f;
  }

  for (size_t row = 0; row < block.rows; row += Rows) {
    Floats sums[Rows][vectors];
    for (size_t r = 0; r < Rows; ++r) {
      for (size_t v = 0; v < vectors; ++v) sums[r][v] = bias[v];
    }
    const float* b[Panels];
    for (size_t p = 0; p < Panels; ++p) {
      const size_t first = std::min(column + p * panel_width, last_panel_column);
      b[p] = block.panels + first * shape.taps * depth;
    }

    for (size_t tap = 0; tap < shape.taps; ++tap) {
      const size_t offset = shape.tap_offsets != nullptr ? shape.tap_offsets[tap] : 0;
      const float* a[Rows];
      for (size_t r = 0; r < Rows; ++r) a[r] = block.a_rows[row + r] + offset;
      for (size_t left = depth; left > 0; --left) {
        for (size_t p = 0; p < Panels; ++p) {
          const Floats first = load(b[p]);
          const Floats second = load(b[p] + lanes);
          b[p] += panel_width;
          for (size_t r = 0; r < Rows; ++r) {
            const Floats factor = *a[r];
            sums[r][2 * p] = mul_add(factor, first, sums[r][2 * p]);
            sums[r][2 * p + 1] = mul_add(factor, second, sums[r][2 * p + 1]);
          }
        }
        for (size_t r = 0; r < Rows; ++r) ++a[r];
      }
    }

    if (row + Rows <= block.rows && column + Panels * panel_width <= shape.columns) {
      const size_t stride = shape.c_stride;
      const size_t at = row * stride + column;
      if (const float* residual = block.residual; residual != nullptr) {
        for (size_t r = 0; r < Rows; ++r) {
          for (size_t v = 0; v < vectors; ++v) {
            sums[r][v] += load(residual + at + r * stride + v * lanes);
          }
        }
      }
      const Floats low = shape.clamp.low;
      const Floats high = shape.clamp.high;
      float* c = block.c + at;
      for (size_t r = 0; r < Rows; ++r) {
        for (size_t v = 0; v < vectors; ++v) {
          store(c + r * stride + v * lanes, clamp(sums[r][v], low, high));
        }
      }
    } else {
      Floats spilled[Rows * vectors];
      for (size_t r = 0; r < Rows; ++r) {
        for (size_t v = 0; v < vectors; ++v) spilled[r * vectors + v] = sums[r][v];
      }
#pragma GCC unroll 1
      for (size_t i = 0; i < Rows * vectors; ++i) {
        finish_partial(block, row + i / vectors, column + i % vectors * lanes, spilled[i]);
      }
    }
  }
}

template <size_t Rows, size_t Panels>
void multiply_block(const Block& block) {
  for (size_t column = 0; column < block.shape.columns; column += Panels * panel_width) {
    multiply_tiles<Rows, Panels>(block, column);
  }
}

// Blocks are of equal size, so that the last one does not read all of B for a few rows.
size_t rows_per_block(const Gemm& shape) {
  const size_t row_floats = std::max<size_t>(1, std::min(shape.a_stride, shape.taps * shape.depth));
  const size_t most = std::clamp(block_floats / row_floats, max_block_rows / 2, max_block_rows);
  const size_t blocks = (shape.rows + most - 1) / most;
  const size_t rows = (shape.rows + blocks - 1) / blocks;
  return (rows + tile_rows - 1) / tile_rows * tile_rows;
}

}  // namespace

void gemm(const Gemm& shape, const float* a, const float* panels, const float* bias,
          const float* residual, float* c) {
  if (shape.rows == 0) return;
  const size_t block_rows = rows_per_block(shape);
  const float* a_rows[max_block_rows];
  size_t line_start = 0;
  size_t in_line = 0;
  for (size_t first = 0; first < shape.rows; first += block_rows) {
    const size_t rows = std::min(block_rows, shape.rows - first);
    for (size_t r = 0; r < rows; ++r) {
      a_rows[r] = a + line_start + in_line * shape.a_stride;
      if (++in_line == shape.line_length) {
        in_line = 0;
        line_start += shape.line_stride;
      }
    }
    for (size_t r = rows; r % tile_rows != 0; ++r) a_rows[r] = a_rows[rows - 1];

    const size_t at = first * shape.c_stride;
    const Block block{
        shape, a_rows, rows, panels, bias, residual != nullptr ? residual + at : nullptr, c + at};
    // With few rows, wider tiles keep every accumulator busy.
    if (rows == 1) {
      multiply_block<1, 4>(block);
    } else if (rows == 2) {
      multiply_block<2, 2>(block);
    } else {
      multiply_block<tile_rows, 1>(block);
    }
  }
}

void pack(const Packing& shape, const float* from, float* panels) {
  for (size_t column = 0; column < shape.columns; column += panel_width) {
    const size_t width = std::min(panel_width, shape.columns - column);
    for (size_t tap = 0; tap < shape.taps; ++tap, panels += shape.depth * panel_width) {
      const float* corner = from + tap * shape.tap_stride + column * shape.column_stride;
      if (width == panel_width && shape.column_stride == 1) {
        copy_matrix(shape.depth, width, corner, shape.depth_stride, panels, panel_width);
      } else if (width == panel_width && shape.depth_stride == 1) {
        transpose_matrix(width, shape.depth, corner, shape.column_stride, panels, panel_width);
      } else {
        for (size_t k = 0; k < shape.depth; ++k) {
          for (size_t n = 0; n < panel_width; ++n) {
            panels[k * panel_width + n] =
                n < width ? corner[k * shape.depth_stride + n * shape.column_stride] : 0;
          }
        }
      }
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
