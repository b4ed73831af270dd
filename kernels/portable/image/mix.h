// Weighted sums of rows, which is what resizing and sampling come down to.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// In each plane, row i of y is the sum of weights[k] * row rows[k] of x, for the counts[i] taps
// that start at k = i * most_taps. With no taps it is 0. Strides count elements.
struct Mix {
  size_t most_taps;
  const uint32_t* counts;
  const uint32_t* rows;
  const double* weights;
  // y has `positions` rows. Those of x are adjacent.
  size_t positions, width, y_row_stride;
  size_t planes = 1, x_plane_stride = 0, y_plane_stride = 0;
  // For mix_byte_rows(): 0x80 for int8, and 0 for uint8.
  uint8_t sign_bit = 0;
};

using MixKernel = void(const Mix&, const std::byte* x, std::byte* y);

// The kernel that suits this many planes, this width and these taps, for float or else for double.
MixKernel* mix_kernel(const Mix& mix, bool is_double);

// Rows of this many elements are mixed fastest, with whole vectors.
inline constexpr size_t wide_row = 16;

// From bytes to floats, for rows of at least `wide_row`.
MixKernel mix_byte_rows;

}  // namespace fourlane::kernels::portable
