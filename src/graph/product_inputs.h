#pragma once

#include <cstdint>

namespace fourlane {

// The positions of a fused product's inputs. Every operator that takes an epilogue has the first
// four, and the integer products have them all. The last three have one value, or one for each
// column. An integer product has float weights only as a depthwise convolution, whose zero points
// have been taken out.
enum ProductInput : uint8_t {
  data,
  weights,
  bias,
  residual,
  zero_point,
  weight_zero_points,
  scales,
  offsets
};

}  // namespace fourlane
