// The transforms of Winograd's convolution along one axis, at the eight points 0, 1, -1, 2, -2,
// 1/2, -1/2 and infinity, in that order. With one product for each point, a filter of r taps gives
// a tile of 9 - r outputs. The transforms work across rows, whose length must be a multiple of 4.
// They have a row for each point, `stride` apart.
#pragma once

#include "kernels/primitives.h"

namespace fourlane::kernels::portable {

inline constexpr size_t winograd_points = 8;
// The point whose products count once in every output, and so can bring the bias.
inline constexpr size_t point_at_one = 1;
inline constexpr size_t point_at_infinity = 7;

// Takes `count` rows that follow one another. The point at infinity is not written: it is the
// filter's last tap.
void transform_taps(const float* taps, size_t count, size_t length, float* points, size_t stride);

// `pixels` points at the eight inputs of a tile.
void transform_pixels(const float* const* pixels, size_t length, float* points, size_t stride);

struct OutputTile {
  size_t size;   // Of a whole tile.
  size_t count;  // Of its outputs that are wanted.
  size_t step;   // From one output to the next.
  Clamp clamp;
};
// Writes clamp(output + residual). `residual` is laid out as y, and may be null.
void transform_products(const OutputTile&, const float* points, size_t stride, size_t length,
                        const float* residual, float* y);

}  // namespace fourlane::kernels::portable
