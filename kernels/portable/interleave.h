#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// Some rows of a matrix of 8-bit weights, on their way into panels: see quantized/panels.h.
struct WeightBand {
  size_t rows;     // A multiple of 4, up to 64.
  size_t columns;  // Of whole panels. So many are read from each row.
  size_t row_stride;
  size_t panel_width;  // A power of two from 8.
  size_t panel_depth;
  size_t group;  // 2 or 4.
  bool is_signed;
};

// Writes the band as signed values, from `panels` on, and adds those to the sums of their columns.
void interleave_weights(WeightBand band, const uint8_t* from, int8_t* panels, int32_t* column_sums);

}  // namespace fourlane::kernels::portable
