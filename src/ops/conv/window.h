// The geometry that convolutions and pooling share.
#pragma once

#include <algorithm>

#include "ops/common/loop_nest.h"

namespace fourlane {

inline constexpr size_t max_spatial_rank = std::tuple_size_v<descriptor::WindowAxes>;

// An image of fewer axes has leading ones of size 1.
struct Geometry {
  size_t rank;
  descriptor::WindowAxes axes;

  const kernels::WindowAxis& axis(size_t i) const { return axes[max_spatial_rank - rank + i]; }
  size_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  // Those of one image. Throws `limit` if they are too many.
  size_t windows() const;
  // [batch, output sizes..., channels]
  Shape output_shape(size_t batch, size_t channels) const;
  // [batch, channels, output sizes...]
  Shape planar_output_shape(size_t batch, size_t channels) const;
};

// Those of both convolutions.
inline constexpr const char* convolution_attributes =
    "auto_pad:string dilations:ints group:int kernel_shape:ints output_padding:ints "
    "output_shape:ints pads:ints "
    "strides:ints";

// Pooling slides forward too, but its window may be longer than the input.
enum class Sliding : uint8_t { forward, transposed, pooling };

// Reads and checks the window attributes, for a channels-last `image`.
Geometry read_geometry(const Planning& p, const Shape& image, const Shape& kernel,
                       Sliding sliding = Sliding::forward);

// The attribute "kernel_shape", which has from 1 to max_spatial_rank entries.
Shape kernel_shape_of(const Planning& p);

// The geometry of a pooling node, for a channels-last `image`.
Geometry pooling_geometry(const Planning& p, const Shape& image);

// The part of `infer` that all window operators share, for tensors of `rank` if it is known.
void infer_window(Inference& inference, int rank);
// The `infer` of both convolutions.
void infer_convolution(Inference& inference);

// Calls rows(image, window) for runs of output rows of `images` images, which the window names.
template <class Rows>
void split_rows(const StepContext& context, size_t images, const kernels::Window& window,
                const Rows& rows) {
  // A run is short enough to be in the cache for whatever follows it.
  constexpr size_t most_floats = 8192;
  const size_t height = window.y.output;
  const size_t row_floats = std::max<size_t>(1, window.x.output * window.channels);
  context.split(
      images * height, uint64_t{row_floats} * window.y.kernel * window.x.kernel / 4,
      [&](size_t first, size_t last, size_t /*thread*/) {
        for (kernels::Window part = window; first < last; first += part.last_row - part.first_row) {
          part.first_row = first % height;
          part.last_row = part.first_row + std::min({last - first, height - part.first_row,
                                                     most_floats / row_floats + 1});
          rows(first / height, part);
        }
      });
}

// Windows that read the same values, but without a dilation much wider than the image, and so
// without most of the padding that it needs.
Geometry with_narrow_padding(Geometry geometry);

// The same windows, with input and output exchanged.
Geometry reversed(Geometry geometry);

// For a gradient: the geometry of the forward operator, whose input has the shape in input `i`.
// Throws unless the channels-last `dy` fits its result.
Geometry forward_geometry(Planning& p, size_t i, const Shape& kernel, Sliding sliding,
                          const Shape& dy, size_t dy_channels);

// An input as channels-last, and an output from channels-last, whichever way the node's data lies.
Operand channels_last_input(Planning& p, size_t i = 0);
void set_channels_last_output(Planning& p, const Operand& y, size_t output = 0);
// The shape that channels_last_input() would give.
Shape channels_last_shape(const Planning& p);
// Input 0 as planar data, [batch, channels, sizes...], and a planar `y` as the node's data lies.
Operand planar_input(Planning& p);
Operand from_planar(Planning& p, const Operand& y);

// A channels-last image with `fill` or else zeros around it, so that every window has the same
// offsets.
Operand with_padding(Planning& p, const Geometry& geometry, const Operand& x,
                     const Operand& fill = {});

// The geometry of a convolution of a channels-last image, once the channels are known to fit.
Geometry convolution_geometry(const Planning& p, const Shape& image, const Shape& weights);

// multiplied(), or another that takes the operands' type.
using Multiply = Operand(Planning& p, const Operand& a, const Operand& b);

// Multiplies windows, [groups, positions..., taps x channels of a group], by a convolution's
// weights. The result is [positions..., outputs].
Operand weighted_windows(Planning& p, const Operand& windows, const Operand& weights,
                         Multiply* multiply);
// The convolution of a channels-last image of any number type, with each window written out.
Operand plain_convolution(Planning& p, const Operand& x, const Operand& weights,
                          Multiply* multiply);

// Whether each of `groups` channels has one filter of its own, which has one or two axes.
bool is_depthwise(const Shape& weights, size_t groups);

// The attribute "group", once it is known to divide the first axis of weights of a valid rank.
size_t group_count(const Planning& p, const Shape& weights);

}  // namespace fourlane
