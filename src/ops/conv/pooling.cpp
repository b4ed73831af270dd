#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common/wide.h"
#include "ops/conv/quantized_window.h"
#include "ops/conv/taps.h"

namespace fourlane {
namespace {

using kernels::Pooling;
using kernels::WindowAxis;

enum class Result : uint8_t { max, average, sum };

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

// Pools float64, one window at a time, and can tell where each maximum is.
struct PlainPool {
  Geometry geometry;
  size_t batch, channels;
  Result result;
  bool counts_padding, is_column_major;
  Address in, out, indices;

  void pool(const StepContext& context, size_t n, size_t channel, size_t pixel, size_t at) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t pixels = z.input * y.input * x.input;
    double total = result == Result::max ? -std::numeric_limits<double>::infinity() : 0;
    int64_t best = -1;
    // Along each axis, the taps inside the image: where the first lies, and how many there are.
    std::array<size_t, max_spatial_rank> first{};
    std::array<size_t, max_spatial_rank> inside{};
    double count = 1;
    for (size_t i = max_spatial_rank; i-- > 0; pixel /= geometry.axes[i].output) {
      const WindowAxis& axis = geometry.axes[i];
      const size_t window = pixel % axis.output;
      const TapRange taps = taps_inside(axis, window);
      first[i] = tap_position(axis, window, taps.begin);
      inside[i] = taps.size();
      if (result == Result::average)
        count *= static_cast<double>(averaged_taps(axis, window, counts_padding));
    }
    for (size_t tap = 0; tap < inside[0] * inside[1] * inside[2]; ++tap) {
      std::array<size_t, max_spatial_rank> place{};
      for (size_t i = max_spatial_rank, rest = tap; i-- > 0; rest /= inside[i])
        place[i] = first[i] + rest % inside[i] * geometry.axes[i].dilation;
      const size_t source = (place[0] * y.input + place[1]) * x.input + place[2];
      const double value = context.at<double>(in)[(n * pixels + source) * channels + channel];
      if (result != Result::max) {
        total += value;
      } else if (best < 0 || value > total || (std::isnan(value) && !std::isnan(total))) {
        total = value;
        best = static_cast<int64_t>(
            uint64_t{n * channels + channel} * pixels +
            (is_column_major ? (place[2] * y.input + place[1]) * z.input + place[0] : source));
      }
    }
    context.at<double>(out)[at] = result == Result::average ? total / count : total;
    context.at<int64_t>(indices)[at] = best;
  }

  void operator()(const StepContext& context) const {
    const size_t pixels =
        geometry.axes[0].output * geometry.axes[1].output * geometry.axes[2].output;
    for (size_t at = 0; at < batch * pixels * channels; ++at) {
      pool(context, at / channels / pixels, at % channels, at / channels % pixels, at);
    }
  }
};

void plan_plain_pool(Planning& p) {
  const Operand image = converted(p, channels_last_input(p), DataType::float64);
  const Geometry geometry = read_geometry(p, image.shape, kernel_shape_of(p));
  const Operand y =
      p.scratch(image.type, geometry.output_shape(image.shape[0], image.shape.back()));
  const Operand indices = p.scratch(DataType::int64, y.shape);
  p.step(PlainPool{geometry, image.shape[0], image.shape.back(), p.variant<Result>(),
                   p.attributes().integer("count_include_pad") != 0,
                   p.attributes().integer("storage_order") != 0, image.address, y.address,
                   indices.address});
  set_channels_last_output(p, converted(p, y, p.input(0).type));
  if (p.wants_output(1)) set_channels_last_output(p, indices, 1);
}

void plan_pool(Planning& p) {
  if (p.input(0).type == DataType::float64 || p.wants_output(1)) return plan_plain_pool(p);
  const Pooling pooling = p.variant<Result>() == Result::max ? Pooling::max
                          : p.attributes().integer("count_include_pad") != 0
                              ? Pooling::average_with_padding
                              : Pooling::average;
  const Operand given = channels_last_input(p);
  const Geometry geometry = read_geometry(p, given.shape, kernel_shape_of(p));
  if (given.type != DataType::float32 && geometry.rank < max_spatial_rank && !p.node().on_device) {
    const QuantizationParameters quantization(given.type, {}, {});
    return set_channels_last_output(
        p, pooled_quantized(p, pooling, geometry, given, quantization, quantization));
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
  set_channels_last_output(p, converted(p, result, p.input(0).type));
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
     .variant = variant_of(Result::max),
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
     .variant = variant_of(Result::average),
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
     .plan = plan_plain_pool,
     .variant = variant_of(Result::sum),
     .layout = Layout::spatial},
};

}  // namespace

FOURLANE_FAMILY(pooling_operators, operators)

}  // namespace fourlane
