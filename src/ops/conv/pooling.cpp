#include <algorithm>
#include <limits>

#include "kernels/portable/window_rows.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/conv/planar.h"
#include "ops/conv/planar_pool.h"
#include "ops/conv/quantized_window.h"
#include "ops/conv/taps.h"

namespace fourlane {
namespace {

using kernels::Pooling;

void infer_pool(Inference& inference) {
  const size_t spatial_rank = inference.attributes().integers("kernel_shape").size();
  infer_window(inference, static_cast<int>(std::min(spatial_rank, max_rank)) + 2);
  inference.set_rank(static_cast<int>(spatial_rank) + 2, 1);
}

void emit(Planning& p, const descriptor::Pooling& pooling) {
  if (p.offload(pooling)) return;
  const Pooling kind = pooling.kind;
  const size_t images = pooling.y.shape[0];
  const kernels::Window window{pooling.height, pooling.width, pooling.y.shape.back()};
  const Address x = pooling.x.address;
  const Address y = pooling.y.address;
  p.step([=](const StepContext& context) {
    split_rows(context, images, window, [&](size_t n, const kernels::Window& part) {
      context.kernels.pool(part, kind,
                           context.at(x) + n * window.y.input * window.x.input * window.channels,
                           context.at(y) + n * window.y.output * window.x.output * window.channels);
    });
  });
}

Operand pooled(Planning& p, Pooling kind, const Operand& x, size_t images,
               const kernels::Window& window) {
  const Operand y = p.scratch(x.type, {images, window.y.output, window.x.output, window.channels});
  emit(p, {.kind = kind, .height = window.y, .width = window.x, .x = x, .y = y});
  return y;
}

// Sets the node's outputs to the maxima of `type`, which is that of Real, and to their indices.
template <class Real>
void plan_indexed_maxima(Planning& p, const Geometry& geometry, DataType type) {
  const Operand image = converted(p, planar_input(p), type);
  const Shape shape = geometry.planar_output_shape(image.shape[0], image.shape[1]);
  const Operand peaks =
      expanded(p, scalar(p, -std::numeric_limits<double>::infinity(), type), shape);
  using Index = kernels::portable::IndexOf<Real>;
  const DataType index_type = sizeof(Index) == sizeof(int32_t) ? DataType::int32 : DataType::int64;
  const Operand indices = expanded(p, scalar(p, -1, index_type), shape);
  const bool is_column_major = p.attributes().integer("storage_order") != 0;
  const size_t planes = image.shape.elements(0, 2);
  const Address in = image.address;
  const Address to_peaks = peaks.address;
  const Address to_indices = indices.address;
  p.step([=](const StepContext& context) {
    split_tap_runs(context, geometry, planes, 1, [&](const TapRun& run) {
      const auto& [z, y, x] = geometry.axes;
      const size_t first = run.input_pixel;
      kernels::portable::IndexedRun indexed{run.count, x.stride, first, x.stride};
      if (is_column_major) {
        const size_t line = first / x.input;
        const size_t plane = line / y.input / z.input;
        indexed.first_index =
            ((plane * x.input + first % x.input) * y.input + line % y.input) * z.input +
            line / y.input % z.input;
        indexed.index_step *= y.input * z.input;
      }
      kernels::portable::keep_maxima(indexed, context.at<Real>(in) + first,
                                     context.at<Real>(to_peaks) + run.output_pixel,
                                     context.at<Index>(to_indices) + run.output_pixel);
    });
  });
  p.set_output(0, from_planar(p, in_input_type(p, peaks)));
  // A node that gives indices is never channels-last.
  if (p.wants_output(1)) p.set_output(1, converted(p, indices, DataType::int64));
}

void plan_in_float64(Planning& p) {
  const Geometry geometry = pooling_geometry(p, channels_last_shape(p));
  if (p.variant<PoolResult>() == PoolResult::max)
    return plan_indexed_maxima<double>(p, geometry, DataType::float64);
  const Operand image = converted(p, planar_input(p), DataType::float64);
  const Operand sums =
      expanded(p, zero(image.type), geometry.planar_output_shape(image.shape[0], image.shape[1]));
  const size_t planes = image.shape.elements(0, 2);
  const Address in = image.address;
  const Address out = sums.address;
  p.step([=](const StepContext& context) {
    split_tap_runs(context, geometry, planes, 1, [&](const TapRun& run) {
      const double* const from = context.at<double>(in) + run.input_pixel;
      double* const to = context.at<double>(out) + run.output_pixel;
      for (size_t i = 0; i < run.count; ++i) to[i] += from[i * geometry.axes[2].stride];
    });
  });
  if (p.variant<PoolResult>() == PoolResult::average) emit_averaging(p, geometry, sums, 2);
  p.set_output(0, from_planar(p, converted(p, sums, p.input(0).type)));
}

void plan_sum_pool(Planning& p) {
  // Longer sums would lose digits in float32.
  constexpr size_t most_float32_taps = 256;
  const Shape image = channels_last_shape(p);
  const Geometry geometry = pooling_geometry(p, image);
  if (p.input(0).type == DataType::float64 || geometry.taps() > most_float32_taps ||
      !plan_planar_pool(p, geometry, image))
    plan_in_float64(p);
}

Operand pooled_across_channels(Planning& p, const Geometry& geometry, const Operand& given) {
  const Pooling pooling = p.variant<PoolResult>() == PoolResult::max ? Pooling::max
                          : p.attributes().integer("count_include_pad") != 0
                              ? Pooling::average_with_padding
                              : Pooling::average;
  if (given.type != DataType::float32 && geometry.rank < max_spatial_rank && !p.node().on_device) {
    const QuantizationParameters quantization(given.type, {}, {});
    return pooled_quantized(p, pooling, geometry, given, quantization, quantization);
  }
  const Operand image = converted(p, given, DataType::float32);
  const auto& [z, y, x] = geometry.axes;
  const size_t batch = image.shape[0];
  const size_t channels = image.shape.back();

  // Both the maximum and the average can take the third axis in a pass of its own.
  Operand result = pooled(p, pooling, image, batch * z.input, {y, x, channels});
  if (geometry.rank == max_spatial_rank) {
    result = pooled(p, pooling, result, batch, {z, {}, y.output * x.output * channels});
  }
  result = result.view(geometry.output_shape(batch, channels));
  return in_input_type(p, result);
}

// The input as one channels-last image, [1, sizes..., batch x channels].
Operand joined_images(Planning& p) {
  const Operand x = planar_input(p);
  Shape shape = x.shape;
  shape[1] *= shape[0];
  shape[0] = 1;
  return moved_axis(p, x.view(shape), 1, x.rank() - 1);
}

void plan_pool(Planning& p) {
  const Shape shape = channels_last_shape(p);
  const Geometry geometry = pooling_geometry(p, shape);
  if (p.wants_output(1)) return plan_indexed_maxima<float>(p, geometry, DataType::float32);
  if (plan_planar_pool(p, geometry, shape)) return;
  // Where channels are too few to fill a vector, those of all images go side by side.
  const bool joins_images = shape[0] > 1 && shape.back() < 8 && may_be_planar(p);
  const Operand given = joins_images ? joined_images(p) : channels_last_input(p);
  const Operand y = pooled_across_channels(p, geometry, given);
  if (!joins_images) return set_channels_last_output(p, y);
  const Operand planar = moved_axis(p, y, y.rank() - 1, 1);
  p.set_output(0,
               from_planar(p, planar.view(geometry.planar_output_shape(shape[0], shape.back()))));
}

constexpr Operator operators[] = {
    {.name = "MaxPool",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T indices:int64?",
     .types = types::reals | types::bytes,
     .attributes = "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! pads:ints "
                   "storage_order:int strides:ints",
     .infer = infer_pool,
     .plan = plan_pool,
     .only_full = {.types = only(DataType::float64), .plan = plan_in_float64},
     .variant = variant_of(PoolResult::max),
     .primitive = Primitive::pooling,
     .layout = Layout::spatial},
    {.name = "AveragePool",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints "
                   "kernel_shape:ints! pads:ints strides:ints",
     .infer = infer_pool,
     .plan = plan_pool,
     .only_full = {.types = only(DataType::float64), .plan = plan_in_float64},
     .variant = variant_of(PoolResult::average),
     .primitive = Primitive::pooling,
     .layout = Layout::spatial,
     .quantized_form = "fourlane.QuantizedAveragePool"},
    {.name = "fourlane.SumPool",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .attributes =
         "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! pads:ints strides:ints",
     .infer = infer_pool,
     .plan = plan_sum_pool,
     .variant = variant_of(PoolResult::sum)},
};

}  // namespace

FOURLANE_FAMILY(pooling_operators, operators)

}  // namespace fourlane
