// The gradients of MaxPool and AveragePool.
#include "ops/common/copy.h"
#include "ops/conv/taps.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

// Of equal maxima in a window, the first gets the gradient.
void plan_max_pool(Planning& p) {
  enum Input : uint8_t { output_gradient, data, result };
  const Operand dy = channels_last_input(p, output_gradient);
  const Operand x = channels_last_input(p, data);
  const Operand y = channels_last_input(p, result);
  const Geometry geometry = pooling_geometry(p, x.shape);
  if (dy.shape != y.shape) fail(ErrorCode::bad_shape, "dy must have the shape of the result");
  const Operand dx = expanded(p, zero(x.type), x.shape);
  // A copy of dy, from which each element is taken away once it has found its maximum.
  const Address remaining = expanded(p, dy, dy.shape).address;
  const size_t batch = x.shape[0];
  const size_t channels = x.shape.back();
  const Address in = x.address;
  const Address maxima = y.address;
  const Address out = dx.address;
  p.step([=](const StepContext& context) {
    split_tap_runs(context, geometry, batch, channels, [&](const TapRun& run) {
      const size_t from = run.output_pixel * channels;
      const size_t to = run.input_pixel * channels;
      full_only(context.kernels)
          .route_maxima({run.count, channels, channels, 0, geometry.axes[2].stride * channels},
                        context.at(in) + to, context.at(maxima) + from,
                        context.at(remaining) + from, context.at(out) + to);
    });
  });
  set_channels_last_output(p, dx);
}

// Divides dy by the number of taps that each window averages along spatial axis `i`.
Operand divided_by_taps(Planning& p, const Operand& dy, const kernels::WindowAxis& axis, size_t i) {
  const bool counts_padding = p.attributes().integer("count_include_pad") != 0;
  auto* const counts = p.table<float>(axis.output);
  for (size_t window = 0; window < axis.output; ++window)
    counts[window] = static_cast<float>(averaged_taps(axis, window, counts_padding));
  return combined(p, kernels::Binary::divide, dy,
                  along_axis({dy.type, {axis.output}, Address::of(counts)}, i + 1, dy.rank()));
}

// With the attribute "sums", this is the gradient of a pooling that does not divide.
void plan_average_pool(Planning& p) {
  enum Input : uint8_t { output_gradient, x_shape };
  Operand dy = channels_last_input(p, output_gradient);
  const size_t batch = dy.shape[0];
  const size_t channels = dy.shape.back();
  const Geometry geometry =
      forward_geometry(p, x_shape, kernel_shape_of(p), Sliding::pooling, dy.shape, channels);
  for (size_t i = 0; i < geometry.rank && p.attributes().integer("sums") == 0; ++i)
    dy = divided_by_taps(p, dy, geometry.axis(i), i);
  const Operand dx = expanded(p, zero(dy.type), reversed(geometry).output_shape(batch, channels));
  const Address in = dy.address;
  const Address out = dx.address;
  p.step([=](const StepContext& context) {
    const size_t stride = geometry.axes[2].stride * channels;
    split_tap_runs(context, geometry, batch, channels, [&](const TapRun& run) {
      float* const to = context.at(out) + run.input_pixel * channels;
      context.kernels.binary(kernels::Binary::add, {run.count, channels, stride, channels, stride},
                             to, context.at(in) + run.output_pixel * channels, to);
    });
  });
  set_channels_last_output(p, dx);
}

constexpr const char* pooling_attributes =
    "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints kernel_shape:ints! "
    "pads:ints storage_order:int strides:ints sums:int";

constexpr Operator operators[] = {
    {.name = "fourlane.MaxPoolGrad",
     .inputs = "dy:T x:T y:T",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = pooling_attributes,
     .infer = same_rank,
     .plan = plan_max_pool,
     .layout = Layout::spatial,
     .image_inputs = 3},
    {.name = "fourlane.AveragePoolGrad",
     .inputs = "dy:T x_shape:int64",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = pooling_attributes,
     .infer = same_rank,
     .plan = plan_average_pool,
     .layout = Layout::spatial},
};

}  // namespace

FOURLANE_FAMILY(pooling_gradient_operators, operators)

}  // namespace fourlane
