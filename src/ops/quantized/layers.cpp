// The layers between the products of a statically quantized model. Each takes and gives 8-bit
// values, so that no float tensor is stored.
#include <algorithm>
#include <utility>

#include "ops/conv/quantized_window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

constexpr size_t strip_floats = 1024;

// Each quantized input is followed by its one scale and its one zero point. Those of the result
// come last.
enum UnaryInput : uint8_t { data = 0, unary_y_scale = 3 };
enum BinaryInput : uint8_t { left = 0, right = 3, binary_y_scale = 6 };

QuantizationParameters quantization_of(const Planning& p, size_t i) {
  return {p.input(i).type, p.input(i + 1), p.input(i + 2)};
}

QuantizationParameters output_quantization(const Planning& p, size_t scale) {
  return {p.output_type(), p.input(scale), p.input(scale + 1)};
}

// Input 1 is a table with the result for each of the 256 bytes.
void plan_lookup(Planning& p) {
  const Operand& given = p.input(0);
  const size_t count = given.elements();
  const Address in = given.address;
  const Address table = p.input(1).address;
  const Address out = p.output_in_place(0, given.shape).address;
  p.step([=](const StepContext& context) {
    context.split(count, 2, [&](size_t first, size_t last, size_t /*thread*/) {
      const auto* const results = context.at<const uint8_t>(table);
      const auto* const x = context.at<const uint8_t>(in);
      auto* const y = context.at<uint8_t>(out);
      for (size_t i = first; i < last; ++i) y[i] = results[x[i]];
    });
  });
}

// A binary function of two tensors of one shape. It goes through floats a strip at a time.
struct QuantizedBinary {
  kernels::Binary function;
  kernels::Clamp bounds;
  size_t count;
  QuantizationParameters from[2], to;
  Address in[2], out;

  void operator()(const StepContext& context) const {
    context.split(count, 4, [&](size_t first, size_t last, size_t /*thread*/) {
      alignas(64) float floats[2][strip_floats];
      for (; first < last; first += strip_floats) {
        const size_t run = std::min(strip_floats, last - first);
        for (size_t i = 0; i < 2; ++i)
          context.kernels.dequantize(from[i].read(context), context.at<uint8_t>(in[i]) + first,
                                     floats[i], run);
        context.kernels.binary(function, {1, run}, floats[0], floats[1], floats[0]);
        context.kernels.quantize(to.read(context), bounds, floats[0],
                                 context.at<uint8_t>(out) + first, run);
      }
    });
  }
};

// "low" and "high" bound the result after it is divided by its scale.
void plan_binary(Planning& p) {
  const auto function = static_cast<kernels::Binary>(p.attributes().integer("function"));
  const kernels::Clamp none;
  const kernels::Clamp bounds{p.attributes().real("low", none.low),
                              p.attributes().real("high", none.high)};
  const Operand& a = p.input(left);
  const Operand& b = p.input(right);
  const QuantizationParameters from[] = {quantization_of(p, left), quantization_of(p, right)};
  const QuantizationParameters to = output_quantization(p, binary_y_scale);
  if (a.shape != b.shape) {
    const Operand a_floats = dequantized(p, a, from[0]);
    const Operand b_floats = dequantized(p, b, from[1]);
    return p.set_output(0, quantized(p, combined(p, function, a_floats, b_floats), to, bounds));
  }
  const Address out = p.output_in_place(0, a.shape).address;
  p.step(QuantizedBinary{.function = function,
                         .bounds = bounds,
                         .count = a.elements(),
                         .from = {from[0], from[1]},
                         .to = to,
                         .in = {a.address, b.address},
                         .out = out});
}

void plan_average(Planning& p) {
  const Operand image = channels_last_input(p);
  const kernels::Pooling pooling = p.attributes().integer("count_include_pad") != 0
                                       ? kernels::Pooling::average_with_padding
                                       : kernels::Pooling::average;
  set_channels_last_output(
      p, pooled_quantized(p, pooling, pooling_geometry(p, image.shape), image,
                          quantization_of(p, data), output_quantization(p, unary_y_scale)));
}

// The values are summed without their scale, which is applied once at the end.
void plan_global_average(Planning& p) {
  const Operand image = channels_last_input(p);
  const size_t channels = image.shape.back();
  const size_t pixels = image.shape.elements(1, image.rank() - 1);
  // The pixels that are dequantized at a time.
  const size_t piece = 8 * strip_floats / (channels + 1) + 8;
  Shape shape = image.shape;
  for (size_t axis = 1; axis + 1 < shape.rank(); ++axis) shape[axis] = 1;
  const Operand means = p.scratch(DataType::float32, shape);
  // The sums so far are its first row, so that one reduction adds a piece to them.
  const Address scratch = p.scratch(DataType::float32, {piece + 1, channels}).address;
  const size_t batch = shape[0];
  const QuantizationParameters from = quantization_of(p, data);
  const Address in = image.address;
  const Address out = means.address;
  p.step([=](const StepContext& context) {
    kernels::Quantization quantization = from.read(context);
    const float scale = std::exchange(quantization.scale, 1.0f);
    for (size_t n = 0; n < batch; ++n) {
      float* const sums = context.at(out) + n * channels;
      std::fill_n(sums, channels, 0.0f);
      for (size_t first = 0; first < pixels; first += piece) {
        const size_t count = std::min(piece, pixels - first);
        std::copy_n(sums, channels, context.at(scratch));
        context.kernels.dequantize(quantization,
                                   context.at<uint8_t>(in) + (n * pixels + first) * channels,
                                   context.at(scratch) + channels, count * channels);
        context.kernels.reduce(kernels::Reduction::sum, {1, count + 1, channels},
                               context.at(scratch), sums);
      }
      for (size_t c = 0; c < channels; ++c) sums[c] = sums[c] * scale / static_cast<float>(pixels);
    }
  });
  set_channels_last_output(p, quantized(p, means, output_quantization(p, unary_y_scale)));
}

constexpr Operator operators[] = {
    {.name = "fourlane.Lookup",
     .engine = Engine::lite,
     .inputs = "x:T table:any",
     .outputs = "y:inferred",
     .types = types::bytes,
     .plan = plan_lookup,
     .layout = Layout::axes},
    {.name = "fourlane.QuantizedBinary",
     .engine = Engine::lite,
     .inputs = "a:T a_scale:float32 a_zero_point:T? b:any b_scale:float32 b_zero_point:any? "
               "y_scale:float32 y_zero_point:any?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = "function:int! high:float low:float",
     .plan = plan_binary,
     .layout = Layout::elementwise},
    {.name = "fourlane.QuantizedAveragePool",
     .engine = Engine::lite,
     .inputs = "x:T x_scale:float32 x_zero_point:T? y_scale:float32 y_zero_point:any?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints "
                   "kernel_shape:ints! pads:ints strides:ints",
     .plan = plan_average,
     .layout = Layout::spatial},
    {.name = "fourlane.QuantizedGlobalAveragePool",
     .engine = Engine::lite,
     .inputs = "x:T x_scale:float32 x_zero_point:T? y_scale:float32 y_zero_point:any?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .plan = plan_global_average,
     .layout = Layout::spatial},
};

}  // namespace

FOURLANE_FAMILY(quantized_layer_operators, operators)

}  // namespace fourlane
