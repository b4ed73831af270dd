#include "ops/conv/planar_pool.h"

#include "ops/common/reduction.h"
#include "ops/conv/planar.h"
#include "ops/conv/taps.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using kernels::WindowAxis;

bool takes_maximum(const Planning& p) { return p.variant<PoolResult>() == PoolResult::max; }

// The maximum or the sum of each window.
Operand folded(Planning& p, const PlanarWindows& windows, const Operand& x, const Shape& shape) {
  static constexpr float one = 1;
  const Operand y = p.scratch(x.type, shape);
  windows.emit(p, x, y, {.address = Address::of(takes_maximum(p) ? nullptr : &one)});
  return y;
}

// Folds the windows along axis `i` alone. A wide one is made of the results of short ones, so the
// work grows with the logarithm of its width.
Operand folded_along(Planning& p, const Operand& x, size_t i, WindowAxis axis) {
  constexpr size_t most_overlap = 16;
  constexpr size_t piece = 8;
  if (axis.kernel / axis.stride <= most_overlap) {
    Shape shape = x.shape;
    shape[i] = axis.output;
    const size_t inner = shape.elements(i + 1, shape.rank());
    const size_t outer = shape.elements(0, i);
    const descriptor::WindowAxes axes =
        inner > 1 ? std::array{WindowAxis(), axis, WindowAxis{inner, inner}}
                  : std::array{WindowAxis(), WindowAxis{outer, outer}, axis};
    return folded(p, PlanarWindows(p, axes), x, shape);
  }
  const size_t pieces = axis.kernel / piece;
  const size_t piece_reach = piece * axis.dilation;
  const size_t length = (axis.output - 1) * axis.stride + (pieces - 1) * piece_reach + 1;
  // The pieces of a maximum may overlap, and so can take in the taps that would be left over.
  const size_t piece_taps = takes_maximum(p) ? piece + axis.kernel % piece : piece;
  const Operand short_results =
      folded_along(p, x, i, {axis.input, length, piece_taps, 1, axis.dilation, axis.pad_begin});
  const Operand y =
      folded_along(p, short_results, i, {length, axis.output, pieces, axis.stride, piece_reach});
  axis.kernel -= (pieces - 1) * piece + piece_taps;
  axis.pad_begin -= pieces * piece_reach;
  if (axis.kernel > 0) emit_binary(p, kernels::Binary::add, y, folded_along(p, x, i, axis), y);
  return y;
}

// Whether each element lies in so many windows that a pass for each axis is less work. Such a pass
// walks the padding too.
bool is_wide(const Geometry& geometry) {
  constexpr float least_overlap = 32;
  float overlap = 1;
  for (const WindowAxis& axis : geometry.axes) {
    if ((axis.pad_begin + axis.pad_end) / 8 > axis.input) return false;
    overlap *= static_cast<float>(std::min(axis.kernel, axis.input)) *
               static_cast<float>(axis.output) / static_cast<float>(axis.input);
  }
  return overlap > least_overlap;
}

// Whether the windows are large, and cover the image without gaps or overlap. Each axis is then a
// reduction.
bool are_large_cells(const Geometry& geometry) {
  constexpr size_t least_taps = 64;
  for (const WindowAxis& axis : geometry.axes) {
    if (axis.dilation != 1 || axis.pad_begin != 0 || axis.input % axis.kernel != 0 ||
        axis.input / axis.kernel != axis.output || (axis.output > 1 && axis.stride != axis.kernel))
      return false;
  }
  return geometry.taps() >= least_taps;
}

Operand reduced_cells(Planning& p, const Geometry& geometry, Operand x) {
  const kernels::Reduction reduction =
      takes_maximum(p) ? kernels::Reduction::max : kernels::Reduction::sum;
  size_t outer = x.shape.elements(0, 2);
  if (geometry.windows() == 1) return reduced(p, reduction, x, {outer, geometry.taps(), 1});
  for (const WindowAxis& axis : geometry.axes) {
    outer *= axis.output;
    if (axis.kernel > 1)
      x = reduced(p, reduction, x, {outer, axis.kernel, x.elements() / outer / axis.kernel});
  }
  return x;
}

}  // namespace

bool plan_planar_pool(Planning& p, const Geometry& geometry, const Shape& image) {
  if (p.node().on_device || image.elements() == 0 || geometry.windows() == 0) return false;
  const size_t channels = image.back();
  const Shape shape = geometry.planar_output_shape(image[0], channels);
  const auto floats = [&](const Operand& x) { return converted(p, x, DataType::float32); };
  const bool goes_by_axes = is_wide(geometry);
  // Those passes take either layout.
  const size_t first_axis = goes_by_axes && p.node().channels_last ? 1 : 2;
  Operand y;
  if (goes_by_axes) {
    y = floats(p.input(0));
    for (size_t i = geometry.rank; i-- > 0;)
      y = folded_along(p, y, first_axis + i, geometry.axis(i));
  } else if (!may_be_planar(p)) {
    return false;
  } else if (are_large_cells(geometry) && (!p.node().channels_last || channels < 8)) {
    y = reduced_cells(p, geometry, floats(planar_input(p))).view(shape);
  } else {
    if (geometry.windows() < least_planar_windows) return false;
    const PlanarWindows windows(p, geometry.axes);
    // Sums have no kernel that goes across the channels.
    const size_t across = p.variant<PoolResult>() == PoolResult::sum ? 1 : channels;
    if (!windows.is_faster(p, channels, cycles_across_channels(geometry, across))) return false;
    y = folded(p, windows, floats(planar_input(p)), shape);
  }
  if (p.variant<PoolResult>() == PoolResult::average) emit_averaging(p, geometry, y, first_axis);
  y = in_input_type(p, y);
  p.set_output(0, goes_by_axes ? y : from_planar(p, y));
  return true;
}

Operand in_input_type(Planning& p, const Operand& y) {
  const DataType type = p.input(0).type;
  if (type == DataType::int8) emit_saturation(p, y, type);
  return converted(p, y, type);
}

void emit_averaging(Planning& p, const Geometry& geometry, const Operand& sums, size_t first_axis) {
  const bool counts_padding = p.attributes().integer("count_include_pad") != 0;
  Operand divisors = scalar(p, 1, sums.type);
  for (size_t i = 0; i < geometry.rank; ++i) {
    const WindowAxis& axis = geometry.axis(i);
    const bool are_whole = averaged_taps(axis, 0, counts_padding) == axis.kernel &&
                           averaged_taps(axis, axis.output - 1, counts_padding) == axis.kernel;
    const size_t length = are_whole ? 1 : axis.output;
    auto* const counts = p.table<int32_t>(length);
    for (size_t window = 0; window < length; ++window)
      counts[window] = static_cast<int32_t>(averaged_taps(axis, window, counts_padding));
    const Operand list = converted(p, {DataType::int32, {length}, Address::of(counts)}, sums.type);
    divisors = combined(p, kernels::Binary::multiply, divisors,
                        along_axis(list, first_axis + i, sums.rank()));
  }
  emit_binary(p, kernels::Binary::divide, sums, divisors, sums);
}

}  // namespace fourlane
