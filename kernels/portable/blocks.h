#pragma once

#include "kernels/kernels.h"

namespace fourlane::kernels::portable {

// The weights that expand_transposed() takes from a column at a time. No block is shorter.
inline constexpr size_t expanded_together = 16;

// Some neighbouring columns of weights in blocks, and a part of their depth.
struct BlockTile {
  size_t first_column, columns;
  // Counted in weights. The first is a multiple of `expanded_together`.
  size_t first, count;
  size_t panel_width;  // A power of two from 2 to `expanded_together`.
};

// Lays the tile's transpose out as floats, as PackKernel would: a column becomes a row of each
// panel. It rounds `count` up to a multiple of `expanded_together`. It takes 2 bits too.
void expand_transposed(const BlockWeights& weights, const BlockTile& tile, float* panels);

// A row-major matrix of 4-bit values, as DequantizeLinear takes it with blocks along one axis. Its
// columns are a multiple of 4, and so is a block that runs along a row.
struct StoredBlocks {
  size_t columns, block_size;
  bool runs_along_rows, is_signed;
  const uint8_t* values;
  const float* scales;
  const uint8_t* zero_points;  // May be null.
};

// A part of that matrix. Its first column and its columns are multiples of 4.
struct StoredTile {
  size_t first_row, rows, first_column, columns;
  // A multiple of 4 that divides `columns`. It is all of them if the blocks run along the rows.
  size_t panel_width;
};

// Lays the tile out as floats, as PackKernel would. So a single panel is a row-major matrix.
void expand_stored(const StoredBlocks& matrix, const StoredTile& tile, float* panels);

}  // namespace fourlane::kernels::portable
