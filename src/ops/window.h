// The geometry that convolutions and pooling share.
#pragma once

#include "ops/loops.h"

namespace fourlane {

inline constexpr size_t max_spatial_rank = 3;

// An image of fewer axes has leading ones of size 1.
struct Geometry {
  size_t rank;
  std::array<kernels::WindowAxis, max_spatial_rank> axes;

  const kernels::WindowAxis& axis(size_t i) const { return axes[max_spatial_rank - rank + i]; }
  // [batch, output sizes..., channels]
  Shape output_shape(size_t batch, size_t channels) const;
};

enum class Sliding : uint8_t { forward, transposed };

// Reads and checks the window attributes, for a channels-last `image`.
Geometry read_geometry(const Planning& p, const Shape& image, const Shape& kernel,
                       Sliding sliding = Sliding::forward);

// The part of `infer` that all window operators share, for tensors of `rank` if it is known.
void infer_window(Inference& inference, int rank);
// The `infer` of both convolutions.
void infer_convolution(Inference& inference);

// Input 0 as channels-last, and output 0 from channels-last, whichever way the node's data lies.
Operand channels_last_input(Planning& p);
void set_channels_last_output(Planning& p, const Operand& y);

// The attribute "group", once it is known to divide the first axis of weights of a valid rank.
size_t group_count(const Planning& p, const Shape& weights);

}  // namespace fourlane
