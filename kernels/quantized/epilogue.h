// The epilogue of the 8-bit products: from their raw sums to int32, float32 or quantized results.
#pragma once

#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

// Sums of products of the values as they are stored, and the terms that correct for the zero
// points:
//   sum = value + constant + column_factor * column sum - weight zero point * row sum
struct RawSums {
  size_t rows, columns;
  const void* values;
  size_t stride;
  int32_t constant = 0;
  int32_t column_factor = 0;
  // Each may be null, and the last two only together.
  const int32_t* column_sums = nullptr;
  const int32_t* row_sums = nullptr;
  const int32_t* weight_zero_points = nullptr;
};

// The sums are those of the result from `row` and `column` on, and its rows lie `c_stride` apart.
void apply_epilogue(const QuantizedEpilogue& epilogue, const RawSums& sums, size_t row,
                    size_t column, void* c, size_t c_stride);

}  // namespace fourlane::kernels::FOURLANE_TARGET
