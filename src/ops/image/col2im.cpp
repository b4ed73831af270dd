// Col2Im: adds windows back into the image that they were cut from.
#include <algorithm>
#include <cstring>

#include "kernels/portable/image/fold.h"
#include "ops/conv/window.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

portable::FoldRow* fold_kernel(DataType type) {
  if (type == DataType::float32) return portable::fold_row<float>;
  if (type == DataType::float64) return portable::fold_row<double>;
  if (type == DataType::boolean) return portable::fold_row<bool>;
  portable::FoldRow* kernel = nullptr;
  by_width(size_of(type), [&]<class Element>(Element) { kernel = portable::fold_row<Element>; });
  return kernel;
}

// The pixel that a tap of a window reads. In the padding, it is at least the size of the axis.
uint64_t pixel_of(const kernels::WindowAxis& axis, size_t window, size_t tap) {
  return uint64_t{window} * axis.stride + uint64_t{tap} * axis.dilation - axis.pad_begin;
}

// A run for each tap along `axis` that ever falls inside the image. Taps are `windows` apart.
std::span<const portable::TapRun> tap_runs(Planning& p, const kernels::WindowAxis& axis,
                                           size_t windows) {
  auto* const runs = p.table<portable::TapRun>(axis.kernel);
  size_t count = 0;
  for (size_t tap = 0; tap < axis.kernel; ++tap) {
    const auto windows_before = [&](size_t pixel) {
      const auto distance = static_cast<int64_t>(pixel - pixel_of(axis, 0, tap));
      const uint64_t before = distance > 0 ? (distance - 1) / axis.stride + 1 : 0;
      return static_cast<size_t>(std::min<uint64_t>(before, axis.output));
    };
    const size_t first = windows_before(0);
    const size_t last = windows_before(axis.input);
    if (first == last) continue;
    runs[count++] = {.first_element = tap * windows + first,
                     .first_pixel = static_cast<size_t>(pixel_of(axis, first, tap)),
                     .count = last - first};
  }
  return {runs, count};
}

struct Col2Im {
  Geometry geometry;
  // A plane is one channel of one image.
  size_t planes, element_bytes;
  portable::FoldRow* fold_row;
  std::span<const portable::TapRun> runs;
  Address in, out;

  // A row of windows at a time, so that the rows it adds to stay in the cache. The last comes
  // first, so that each pixel sums its taps in their order.
  void fold_plane(const std::byte* from, std::byte* to) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t window_rows = z.output * y.output;
    for (size_t window_row = window_rows; window_row-- > 0;) {
      for (size_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
        const uint64_t slice = pixel_of(z, window_row / y.output, tap_z);
        for (size_t tap_y = 0; tap_y < y.kernel && slice < z.input; ++tap_y) {
          const uint64_t row = pixel_of(y, window_row % y.output, tap_y);
          if (row >= y.input) continue;
          const size_t first_tap = (tap_z * y.kernel + tap_y) * x.kernel;
          fold_row(runs, x.stride,
                   from + (first_tap * window_rows + window_row) * x.output * element_bytes,
                   to + static_cast<size_t>(slice * y.input + row) * x.input * element_bytes);
        }
      }
    }
  }

  void operator()(const StepContext& context) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t elements = geometry.taps() * z.output * y.output * x.output;
    const size_t plane_bytes = z.input * y.input * x.input * element_bytes;
    context.split(planes, elements, [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t plane = first; plane < last; ++plane) {
        std::byte* const to = context.at<std::byte>(out) + plane * plane_bytes;
        std::memset(to, 0, plane_bytes);
        fold_plane(context.at<std::byte>(in) + plane * elements * element_bytes, to);
      }
    });
  }
};

void plan_col2im(Planning& p) {
  enum Input : uint8_t { data, image_shape, block_shape };
  const Shape image = shape_in(p, image_shape);
  const Shape kernel = shape_in(p, block_shape);
  const Operand& x = p.input(data);
  check_input_rank(p, data, "the input", 3);
  if (image.rank() == 0 || image.rank() > max_spatial_rank)
    fail(ErrorCode::unsupported, "{} spatial axes", image.rank());
  check_input_shape(p, block_shape, "block_shape", {image.rank()});
  Geometry geometry = read_geometry(p, with_axis(with_axis(image, image.rank(), 1), 0, 1), kernel);
  const size_t taps = byte_size(DataType::uint8, kernel);
  const size_t windows = geometry.windows();
  Shape shape{x.shape[0], x.shape[1] / taps};
  check_input_shape(p, data, "the input", {shape[0], shape[1] * taps, windows});
  shape.append(image);
  const Operand y = p.output(0, shape);
  if (y.elements() == 0) return;
  // The rows should be long, so last axes with nothing to fold go to the front.
  for (size_t i = 1; i < geometry.rank; ++i) {
    const auto [outer, middle, last] = geometry.axes;
    if (last.input != 1 || last.kernel != 1 || last.output != 1) break;
    geometry.axes = {last, outer, middle};
  }
  p.step(Col2Im{.geometry = geometry,
                .planes = shape[0] * shape[1],
                .element_bytes = size_of(x.type),
                .fold_row = fold_kernel(x.type),
                .runs = tap_runs(p, geometry.axes.back(), windows),
                .in = x.address,
                .out = y.address});
}

constexpr Operator operators[] = {
    {.name = "Col2Im",
     .inputs = "x:T image_shape:int64 block_shape:int64",
     .outputs = "y:T",
     .types = types::numbers | types::boolean,
     .attributes = "dilations:ints pads:ints strides:ints",
     .plan = plan_col2im},
};

}  // namespace

FOURLANE_FAMILY(col2im_operators, operators)

}  // namespace fourlane
