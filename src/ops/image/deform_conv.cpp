// Deformable convolution: each tap of each window is moved by an offset that the data gives.
#include <algorithm>
#include <numeric>

#include "ops/common/copy.h"
#include "ops/conv/window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/image/interpolation.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;

// Writes out each window of a deformable convolution, as weighted_windows() takes them.
struct DeformedWindows {
  Geometry geometry;
  DataType type;
  size_t batch, groups, offset_groups;
  // The channels are cut into `runs` equal runs of `width`, each of which lies within one group and
  // within one offset group. The image is [batch, runs, pixels, width].
  size_t runs, width;
  Address image, offsets, mask, windows;

  size_t output_pixels() const {
    return geometry.axes[0].output * geometry.axes[1].output * geometry.axes[2].output;
  }

  // Finds where one tap reads for `count` output pixels from `first` on. `plane` counts through the
  // images, their offset groups and the taps.
  template <class Real>
  void find_samples(const StepContext& context, const portable::Sampler& sampler, size_t plane,
                    size_t first, size_t count, portable::Samples& samples) const {
    size_t tap = plane % geometry.taps();
    size_t inner_pixels = 1;
    for (size_t i = geometry.rank; i-- > 0;) {
      const kernels::WindowAxis axis = geometry.axis(i);
      const Real* const shifts =
          context.at<Real>(offsets) + (plane * geometry.rank + i) * output_pixels() + first;
      const double start = static_cast<double>(tap % axis.kernel * axis.dilation) -
                           static_cast<double>(axis.pad_begin);
      double* const coordinates = samples.coordinates[geometry.rank - 1 - i];
      size_t window = first / inner_pixels % axis.output;
      size_t inner = first % inner_pixels;
      for (size_t k = 0; k < count; ++k) {
        coordinates[k] = start + static_cast<double>(window * axis.stride) + shifts[k];
        if (++inner < inner_pixels) continue;
        inner = 0;
        if (++window == axis.output) window = 0;
      }
      tap /= axis.kernel;
      inner_pixels *= axis.output;
    }
    portable::find_taps(sampler, count, samples);
    if (context.at<Real>(mask) == nullptr) return;
    const Real* const factors = context.at<Real>(mask) + plane * output_pixels() + first;
    const size_t most = portable::most_taps(sampler);
    for (size_t k = 0; k < count; ++k) {
      for (size_t i = 0; i < samples.counts[k]; ++i) samples.weights[k * most + i] *= factors[k];
    }
  }

  // Mixes all the runs of the plane's offset group: those of one group at a time, or all at once
  // if each is a group.
  void mix_runs(const StepContext& context, portable::Mix mix, size_t plane, size_t first) const {
    const size_t taps = geometry.taps();
    const size_t runs_in_group = runs / groups;
    const size_t runs_in_offset_group = runs / offset_groups;
    const size_t n = plane / taps / offset_groups;
    const size_t first_run = plane / taps % offset_groups * runs_in_offset_group;
    const size_t last_run = first_run + runs_in_offset_group;
    mix.y_plane_stride = runs == groups ? batch * output_pixels() * taps * width : width;
    for (size_t run = first_run; run < last_run; run += mix.planes) {
      mix.planes = last_run - run;
      if (runs > groups) mix.planes = std::min(mix.planes, runs_in_group - run % runs_in_group);
      const size_t window = (run / runs_in_group * batch + n) * output_pixels() + first;
      const size_t at = ((window * taps + plane % taps) * runs_in_group + run % runs_in_group);
      portable::mix_kernel(mix, type == DataType::float64)(
          mix, context.at<std::byte>(image) + (n * runs + run) * mix.x_plane_stride * size_of(type),
          context.at<std::byte>(windows) + at * width * size_of(type));
    }
  }

  void operator()(const StepContext& context) const {
    const auto& [z, y, x] = geometry.axes;
    const portable::Sampler sampler{.rank = geometry.rank, .sizes = {x.input, y.input, z.input}};
    const size_t taps = geometry.taps();
    const size_t points = portable::batch_points(sampler);
    const size_t batches = (output_pixels() + points - 1) / points;
    const portable::Mix layout{.most_taps = portable::most_taps(sampler),
                               .width = width,
                               .y_row_stride = taps * (runs / groups) * width,
                               .x_plane_stride = z.input * y.input * x.input * width};
    const auto write_batches = [&](size_t first, size_t last, size_t /*thread*/) {
      portable::Samples samples;
      portable::Mix mix = layout;
      mix.counts = samples.counts;
      mix.rows = samples.rows;
      mix.weights = samples.weights;
      for (size_t i = first * taps; i < last * taps; ++i) {
        const size_t plane = i / taps / batches * taps + i % taps;
        const size_t pixel = i / taps % batches * points;
        mix.positions = std::min(points, output_pixels() - pixel);
        by_real(type, [&]<class Real>(Real) {
          find_samples<Real>(context, sampler, plane, pixel, mix.positions, samples);
        });
        mix_runs(context, mix, plane, pixel);
      }
    };
    context.split(batch * offset_groups * batches,
                  uint64_t{points} * taps * layout.most_taps * (runs / offset_groups * width + 8),
                  write_batches);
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
  p.step(DeformedWindows{.geometry = geometry,
                         .type = x.type,
                         .batch = batch,
                         .groups = groups,
                         .offset_groups = offset_groups,
                         .runs = runs,
                         .width = channels / runs,
                         .image = image.address,
                         .offsets = p.input(offsets).address,
                         .mask = p.input(mask).address,
                         .windows = windows.address});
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
