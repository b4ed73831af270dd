// Deformable convolution: each tap of each window is moved by an offset that the data gives.
#include <numeric>

#include "ops/common/copy.h"
#include "ops/conv/window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/image/neighbourhood.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// Writes out each window of a deformable convolution, as weighted_windows() takes them.
struct DeformedWindows {
  Geometry geometry;
  size_t batch, groups, offset_groups, runs;
  // The channels are cut into `runs` equal runs, each of which lies within one group and within one
  // offset group. The image is [batch, runs, pixels, channels of a run].
  RowTable pixels, windows;
  Address offsets, mask;

  void operator()(const StepContext& context) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t taps = z.kernel * y.kernel * x.kernel;
    const size_t output_pixels = z.output * y.output * x.output;
    const size_t runs_in_group = runs / groups;
    for (size_t row = 0; row < runs * batch * output_pixels * taps; ++row) {
      const size_t tap = row / runs_in_group % taps;
      const size_t output_pixel = row / runs_in_group / taps % output_pixels;
      const size_t image = row / runs_in_group / taps / output_pixels;
      const size_t run = image / batch * runs_in_group + row % runs_in_group;
      const size_t plane =
          (image % batch * offset_groups + run / (runs / offset_groups)) * taps + tap;
      const double* const factors = context.at<double>(mask);
      Neighbourhood around(factors != nullptr ? factors[plane * output_pixels + output_pixel] : 1);
      for (size_t i = 0, later_taps = taps, later_pixels = output_pixels; i < geometry.rank; ++i) {
        const kernels::WindowAxis& axis = geometry.axis(i);
        later_taps /= axis.kernel;
        later_pixels /= axis.output;
        const size_t padded = output_pixel / later_pixels % axis.output * axis.stride +
                              tap / later_taps % axis.kernel * axis.dilation;
        const double shift =
            context.at<double>(offsets)[(plane * geometry.rank + i) * output_pixels + output_pixel];
        around.add_axis(static_cast<double>(padded) - static_cast<double>(axis.pad_begin) + shift,
                        axis.input);
      }
      around.mix(context, pixels, (image % batch * runs + run) * z.input * y.input * x.input,
                 windows.row(context, row));
    }
  }
};

void plan_deform_conv(Planning& p) {
  enum Input : uint8_t { data, weights, offsets, bias, mask };
  const Operand& x = p.input(data);
  const Shape& filters = p.input(weights).shape;
  const size_t groups = group_count(p, filters);
  check_input_rank(p, data, "the input", filters.rank());
  const size_t batch = x.shape[0];
  const size_t channels = x.shape[1];
  const Geometry geometry =
      convolution_geometry(p, with_axis(without_axis(x.shape, 1), x.rank() - 1, channels), filters);
  const size_t offset_groups = positive_attribute(p, "offset_group", 1);
  if (channels == 0 || channels % offset_groups != 0) {
    fail(ErrorCode::bad_attribute, "offset_group {} does not divide {} channels", offset_groups,
         channels);
  }
  // [batch, output sizes...]
  const Shape positions = without_axis(geometry.output_shape(batch, 1), x.rank() - 1);
  const size_t planes = offset_groups * filters.elements(2, filters.rank());
  check_input_shape(p, offsets, "the offsets",
                    with_axis(positions, 1, byte_size(DataType::uint8, {planes, geometry.rank})));
  check_input_shape(p, mask, "the mask", with_axis(positions, 1, planes));
  check_input_shape(p, bias, "the bias", {filters[0]});

  const size_t runs = std::lcm(groups, offset_groups);
  const Operand image = transposed(
      p, x.view({batch, runs, channels / runs, x.shape.elements(2, x.rank())}), {0, 1, 3, 2});
  const Operand windows = p.scratch(
      x.type, with_axis(with_axis(positions, positions.rank(), filters.elements(1, filters.rank())),
                        0, groups));
  const Address shifts = converted(p, p.input(offsets), DataType::float64).address;
  const Address factors =
      p.input(mask) ? converted(p, p.input(mask), DataType::float64).address : Address();
  p.step(DeformedWindows{.geometry = geometry,
                         .batch = batch,
                         .groups = groups,
                         .offset_groups = offset_groups,
                         .runs = runs,
                         .pixels = {x.type, channels / runs, image.address},
                         .windows = {x.type, channels / runs, windows.address},
                         .offsets = shifts,
                         .mask = factors});
  const Operand y = weighted_windows(p, windows, p.input(weights), multiplied);
  if (p.input(bias)) emit_binary(p, kernels::Binary::add, y, p.input(bias), y);
  set_channels_last_output(p, y);
}

constexpr Operator operators[] = {
    {.name = "DeformConv",
     .inputs = "x:T weights:T offset:T bias:T? mask:T?",
     .outputs = "y:T",
     .types = types::reals,
     .attributes =
         "dilations:ints group:int kernel_shape:ints offset_group:int pads:ints strides:ints",
     .infer = infer_convolution,
     .plan = plan_deform_conv},
};

}  // namespace

FOURLANE_FAMILY(deform_conv_operators, operators)

}  // namespace fourlane
