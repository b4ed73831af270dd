#include "ops/conv/window.h"

#include <algorithm>

#include "ops/common/copy.h"

namespace fourlane {
namespace {

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };

AutoPad auto_pad_of(const Attributes& attributes) {
  return static_cast<AutoPad>(attributes.choice("auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER"));
}

// Entry `i` of a list attribute that has `count` entries of at least `least`, which is its default.
int64_t entry(const Attributes& attributes, const char* name, size_t i, size_t count,
              int64_t least) {
  const Integers& list = attributes.integers(name);
  if (list.empty()) return least;
  if (list.size() != count) {
    fail(ErrorCode::bad_attribute, "{} {} must have {} entries", name, list, count);
  }
  if (list[i] < least || list[i] > int64_t{max_elements}) {
    fail(ErrorCode::bad_attribute, "{} {} must be from {} to {}", name, list, least, max_elements);
  }
  return list[i];
}

// One axis in 64 bits, where nothing that 32-bit attributes lead to can overflow.
struct Axis {
  int64_t input, kernel, stride, dilation, pad_begin, pad_end;
  int64_t output = 0;

  int64_t reach() const { return (kernel - 1) * dilation + 1; }

  void share_padding(int64_t total, bool more_at_end) {
    total = std::max<int64_t>(total, 0);
    pad_begin = more_at_end ? total / 2 : total - total / 2;
    pad_end = total - pad_begin;
  }
};

void size_forward(Axis& axis, AutoPad auto_pad, bool rounds_up, bool may_overhang) {
  if (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
    axis.output = (axis.input + axis.stride - 1) / axis.stride;
    axis.share_padding((axis.output - 1) * axis.stride + axis.reach() - axis.input,
                       auto_pad == AutoPad::same_upper);
    return;
  }
  const int64_t padded = axis.input + axis.pad_begin + axis.pad_end;
  int64_t slack = padded - axis.reach();
  if (rounds_up && slack > 0) slack += axis.stride - 1;
  // As in onnxruntime, a negative quotient is cut towards 0. So a window that is too long by less
  // than a stride still counts, and one that is too long by less than two leaves the result empty.
  axis.output = slack / axis.stride + 1;
  if (slack < 0 && (axis.output < 0 || !may_overhang)) {
    fail(ErrorCode::bad_shape, "a window of {} does not fit an axis of {} with its padding",
         axis.reach(), padded);
  }
  // Rounding up adds no window that starts past the input.
  if (rounds_up && axis.output > 0 &&
      (axis.output - 1) * axis.stride >= axis.input + axis.pad_begin)
    --axis.output;
}

void size_transposed(Axis& axis, AutoPad auto_pad, int64_t output_padding, int64_t wanted) {
  const int64_t whole = (axis.input - 1) * axis.stride + axis.reach() + output_padding;
  if (wanted < 0 && (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower)) {
    wanted = axis.input * axis.stride;
  }
  if (wanted >= 0) axis.share_padding(whole - wanted, auto_pad == AutoPad::same_upper);
  axis.output = wanted >= 0 ? wanted : whole - axis.pad_begin - axis.pad_end;
}

void check_rank(size_t rank) {
  if (rank < 3) fail(ErrorCode::bad_shape, "it needs at least 3 axes, but there are {}", rank);
  if (rank > max_spatial_rank + 2) fail(ErrorCode::unsupported, "{} spatial axes", rank - 2);
}

Shape with_channels_last(const Shape& image) {
  check_rank(image.rank());
  return with_axis(without_axis(image, 1), image.rank() - 1, image[1]);
}

// Where the taps are so far apart that only one of them ever meets the image, the others read
// padding at any distance. This draws them in, so that the padding is no larger than it must be.
void narrow_dilation(kernels::WindowAxis& axis) {
  if (axis.output == 0) return;
  const size_t travel = (axis.output - 1) * axis.stride;
  const size_t narrow = travel + axis.input + 1;
  if (axis.dilation <= narrow) return;
  // These taps stay before the image, even in the last window.
  const size_t early_taps =
      axis.pad_begin > travel ? (axis.pad_begin - travel - 1) / axis.dilation + 1 : 0;
  if (early_taps > 0) {
    // The next tap keeps its place, or comes as close as the end of the image.
    const size_t next = std::min(early_taps * axis.dilation, axis.pad_begin + axis.input);
    axis.pad_begin += early_taps * narrow - next;
  }
  axis.dilation = narrow;
  const size_t covered = axis.pad_begin + axis.input;
  axis.pad_end = std::max(travel + (axis.kernel - 1) * narrow + 1, covered) - covered;
}

}  // namespace

Shape Geometry::output_shape(size_t batch, size_t channels) const {
  Shape shape{batch};
  for (size_t i = 0; i < rank; ++i) shape.push_back(axis(i).output);
  shape.push_back(channels);
  return shape;
}

Shape Geometry::planar_output_shape(size_t batch, size_t channels) const {
  return with_axis(output_shape(batch, channels).part(0, rank + 1), 1, channels);
}

size_t Geometry::windows() const { return byte_size(DataType::uint8, output_shape(1, 1)); }

Geometry read_geometry(const Planning& p, const Shape& image, const Shape& kernel,
                       Sliding sliding) {
  const Attributes& attributes = p.attributes();
  const size_t rank = kernel.rank();
  if (image.rank() != rank + 2) {
    fail(ErrorCode::bad_shape, "the input must have {} axes, but has {}", rank + 2, image.rank());
  }
  const AutoPad auto_pad = auto_pad_of(attributes);
  Geometry geometry{rank, {}};
  for (size_t i = 0; i < rank; ++i) {
    Axis axis{static_cast<int64_t>(image[i + 1]),
              static_cast<int64_t>(kernel[i]),
              entry(attributes, "strides", i, rank, 1),
              entry(attributes, "dilations", i, rank, 1),
              entry(attributes, "pads", i, 2 * rank, 0),
              entry(attributes, "pads", rank + i, 2 * rank, 0)};
    if (axis.kernel == 0) fail(ErrorCode::bad_shape, "the kernel {} is empty", kernel);
    if (!attributes.integers("kernel_shape").empty() &&
        entry(attributes, "kernel_shape", i, rank, 1) != axis.kernel) {
      fail(ErrorCode::bad_attribute, "kernel_shape {} is not that of the weights, {}",
           attributes.integers("kernel_shape"), kernel);
    }
    if (auto_pad == AutoPad::valid) axis.pad_begin = axis.pad_end = 0;
    if (sliding != Sliding::transposed) {
      size_forward(axis, auto_pad,
                   auto_pad == AutoPad::none && attributes.integer("ceil_mode") != 0,
                   sliding == Sliding::pooling && axis.input > 0);
    } else {
      // Some exporters list the batch and the channels too.
      const size_t listed = attributes.integers("output_shape").size();
      const size_t skipped = listed == rank + 2 ? 2 : 0;
      size_transposed(
          axis, auto_pad, entry(attributes, "output_padding", i, rank, 0),
          listed == 0 ? -1 : entry(attributes, "output_shape", skipped + i, skipped + rank, 0));
    }
    // These bound every position that a kernel computes.
    checked_size(axis.reach());
    checked_size(axis.input + axis.pad_begin + axis.pad_end);
    geometry.axes[max_spatial_rank - rank + i] = {image[i + 1],
                                                  checked_size(axis.output),
                                                  kernel[i],
                                                  checked_size(axis.stride),
                                                  checked_size(axis.dilation),
                                                  checked_size(axis.pad_begin),
                                                  checked_size(axis.pad_end)};
  }
  return geometry;
}

Shape kernel_shape_of(const Planning& p) {
  Shape kernel;
  for (const int64_t size : p.attributes().integers("kernel_shape"))
    kernel.push_back(checked_size(size));
  check_rank(kernel.rank() + 2);
  byte_size(DataType::uint8, kernel);  // Its taps are counted in 32 bits.
  return kernel;
}

Geometry pooling_geometry(const Planning& p, const Shape& image) {
  return read_geometry(p, image, kernel_shape_of(p), Sliding::pooling);
}

void infer_window(Inference& inference, int rank) {
  auto_pad_of(inference.attributes());
  if (rank != unknown_rank) check_rank(rank);
  inference.set_rank(rank);
}

void infer_convolution(Inference& inference) {
  const int weights = inference.input(1).rank;
  infer_window(inference, weights != unknown_rank ? weights : inference.input(0).rank);
}

Geometry with_narrow_padding(Geometry geometry) {
  for (kernels::WindowAxis& axis : geometry.axes) narrow_dilation(axis);
  return geometry;
}

Geometry reversed(Geometry geometry) {
  for (kernels::WindowAxis& axis : geometry.axes) std::swap(axis.input, axis.output);
  return geometry;
}

Geometry forward_geometry(Planning& p, size_t i, const Shape& kernel, Sliding sliding,
                          const Shape& dy, size_t dy_channels) {
  const Shape image = with_channels_last(shape_in(p, i));
  const Geometry geometry = read_geometry(p, image, kernel, sliding);
  if (dy != geometry.output_shape(image[0], dy_channels))
    fail(ErrorCode::bad_shape, "dy must have the shape of the result");
  return geometry;
}

bool is_depthwise(const Shape& weights, size_t groups) {
  return groups > 1 && weights[0] == groups && weights[1] == 1 && weights.rank() <= 4;
}

Operand channels_last_input(Planning& p, size_t i) {
  const Operand& x = p.input(i);
  check_rank(x.rank());
  if (p.node().channels_last) return x;
  return moved_axis(p, x, 1, x.rank() - 1);
}

void set_channels_last_output(Planning& p, const Operand& y, size_t output) {
  p.set_output(output, p.node().channels_last ? y : moved_axis(p, y, y.rank() - 1, 1));
}

Shape channels_last_shape(const Planning& p) {
  const Shape& shape = p.input(0).shape;
  check_rank(shape.rank());
  return p.node().channels_last ? shape : with_channels_last(shape);
}

Operand planar_input(Planning& p) {
  const Operand& x = p.input(0);
  return p.node().channels_last ? moved_axis(p, x, x.rank() - 1, 1) : x;
}

Operand from_planar(Planning& p, const Operand& y) {
  return p.node().channels_last ? moved_axis(p, y, 1, y.rank() - 1) : y;
}

Operand with_padding(Planning& p, const Geometry& geometry, const Operand& x, const Operand& fill) {
  Shape before{0};
  Shape after{0};
  for (size_t i = 0; i < geometry.rank; ++i) {
    before.push_back(geometry.axis(i).pad_begin);
    after.push_back(geometry.axis(i).pad_end);
  }
  before.push_back(0);
  after.push_back(0);
  return padded(p, x, before, after, fill ? fill : zero(x.type));
}

Geometry convolution_geometry(const Planning& p, const Shape& image, const Shape& weights) {
  const uint64_t channels = uint64_t{weights[1]} * group_count(p, weights);
  const Geometry geometry = read_geometry(p, image, weights.part(2, weights.rank()));
  if (image.back() != channels) {
    fail(ErrorCode::bad_shape, "the weights need {} input channels, but there are {}", channels,
         image.back());
  }
  return geometry;
}

Operand weighted_windows(Planning& p, const Operand& windows, const Operand& weights,
                         Multiply* multiply) {
  const size_t groups = windows.shape[0];
  const size_t depth = windows.shape.back();
  const size_t columns = weights.shape[0] / groups;
  Shape shape = without_axis(windows.shape, 0);
  shape[shape.rank() - 1] = weights.shape[0];
  const Operand by_tap =
      weights.view({groups, columns, weights.shape[1], weights.shape.elements(2, weights.rank())});
  const Operand y = multiply(p, windows.view({groups, shape.elements(0, shape.rank() - 1), depth}),
                             transposed(p, by_tap, {0, 3, 2, 1}).view({groups, depth, columns}));
  return transposed(p, y, {1, 0, 2}).view(shape);
}

Operand plain_convolution(Planning& p, const Operand& x, const Operand& weights,
                          Multiply* multiply) {
  const Geometry geometry = with_narrow_padding(convolution_geometry(p, x.shape, weights.shape));
  const Operand image = with_padding(p, geometry, x);
  const Strides own = strides_of(image.shape);
  Shape shape{group_count(p, weights.shape), x.shape[0]};
  Strides strides{static_cast<ptrdiff_t>(weights.shape[1]), own[0]};
  for (const bool is_tap : {false, true}) {
    for (size_t i = 0; i < geometry.rank; ++i) {
      const kernels::WindowAxis& axis = geometry.axis(i);
      strides[shape.rank()] =
          static_cast<ptrdiff_t>(own[i + 1] * (is_tap ? axis.dilation : axis.stride));
      shape.push_back(is_tap ? axis.kernel : axis.output);
    }
  }
  strides[shape.rank()] = 1;
  shape.push_back(weights.shape[1]);
  const Operand windows = strided_view(p, image, shape, strides);
  const size_t first_tap = geometry.rank + 2;
  return weighted_windows(p,
                          windows.view(with_axis(shape.part(0, first_tap), first_tap,
                                                 shape.elements(first_tap, shape.rank()))),
                          weights, multiply);
}

size_t group_count(const Planning& p, const Shape& weights) {
  check_rank(weights.rank());
  const int64_t groups = p.attributes().integer("group", 1);
  if (groups < 1 || static_cast<int64_t>(weights[0]) % groups != 0) {
    fail(ErrorCode::bad_attribute, "group {} does not divide {} channels", groups, weights[0]);
  }
  return checked_size(groups);
}

}  // namespace fourlane
