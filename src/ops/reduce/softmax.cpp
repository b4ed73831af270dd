// Softmax and log-softmax: in floats, their gradients, and in 8 bits.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/reduction.h"

namespace fourlane {
namespace {

// The variant of a row.
enum class Form : uint8_t { plain, logarithm };

bool is_logarithm(const Planning& p) { return p.variant<Form>() == Form::logarithm; }

void emit_softmax(Planning& p, const kernels::AxisView& view, Address x, Address y) {
  const bool logarithm = is_logarithm(p);
  p.step([=](const StepContext& context) {
    const size_t size = view.length * view.inner;
    context.split(
        view.outer, uint64_t{4} * size, [&](size_t first, size_t last, size_t /*thread*/) {
          context.kernels.softmax({last - first, view.length, view.inner}, logarithm,
                                  context.at(x) + first * size, context.at(y) + first * size);
        });
  });
}

void plan_softmax(Planning& p) {
  const kernels::AxisView axis = softmax_lines(p);
  const Operand& x = p.input(0);
  const Operand y = p.output_in_place(0, x.shape);
  if (p.offload(descriptor::Softmax{.axis = axis, .logarithm = is_logarithm(p), .x = x, .y = y}))
    return;
  kernels::AxisView view = axis;
  const Operand lines = with_wide_lines(p, x, view, 12);
  if (lines.storage == x.storage) return emit_softmax(p, axis, x.address, y.address);
  emit_softmax(p, view, lines.address, lines.address);
  const auto [outer, length, inner] = axis;
  const View result = view.inner == 1 ? permuted(lines.view({outer, inner, length}), {0, 2, 1})
                                      : permuted(lines.view({length, outer, inner}), {1, 0, 2});
  emit_copy(p, x.type, result.shape, {lines.address, result.strides},
            {y.address, strides_of(result.shape)});
}

void plan_gradient(Planning& p) {
  using kernels::SoftmaxGrad;
  const Operand& given = p.input(0);
  check_input_shape(p, 1, "dy", given.shape);
  const SoftmaxGrad kind = is_logarithm(p)                           ? SoftmaxGrad::of_logarithm
                           : p.attributes().integer("diagonal") != 0 ? SoftmaxGrad::diagonal
                                                                     : SoftmaxGrad::full;
  const bool from_output = p.attributes().integer("from_output") != 0;
  const kernels::AxisView view = softmax_lines(p);
  const Address in = given.address;
  const Address dy = p.input(1).address;
  const Address dx = p.output_in_place(0, given.shape, from_output ? 2 : 1).address;
  p.step([=](const StepContext& context) {
    full_only(context.kernels)
        .softmax_grad(view, kind, from_output, context.at(in), context.at(dy), context.at(dx));
  });
}

enum QuantizedInput : uint8_t { quantized, input_scale, input_zero, output_scale, output_zero };

float scale_in(Planning& p, QuantizedInput i, const char* name, float fallback) {
  if (!p.input(i)) return fallback;
  check_scalar(p, i, name);
  const auto scale = static_cast<float>(wide_contents(p, i).real);
  if (!(scale > 0) || std::isinf(scale)) {
    fail(ErrorCode::bad_attribute, "{} must be positive and finite in float32", name);
  }
  return scale;
}

int32_t zero_point_in(Planning& p, QuantizedInput i, const char* name, int32_t fallback) {
  if (!p.input(i)) return fallback;
  if ((only(p.input(i).type) & (types::bytes | types::indices)) == 0) {
    fail(ErrorCode::bad_type, "{} must be an integer, but is {}", name, p.input(i).type);
  }
  check_scalar(p, i, name);
  const int64_t zero_point = wide_contents(p, i).integer();
  const int64_t lowest = p.input(quantized).type == DataType::int8 ? -128 : 0;
  if (zero_point < lowest || zero_point > lowest + 255) {
    fail(ErrorCode::bad_attribute, "{} must be from {} to {}, but is {}", name, lowest,
         lowest + 255, zero_point);
  }
  return static_cast<int32_t>(zero_point);
}

void plan_quantized(Planning& p, kernels::QuantizedSoftmaxKernel* kernel) {
  const Operand x = p.input(quantized);
  const bool logarithm = is_logarithm(p);
  const bool is_signed = x.type == DataType::int8;
  // It cancels out, but must be valid.
  zero_point_in(p, input_zero, "the input zero point", 0);
  const kernels::QuantizedSoftmax op{
      softmax_lines(p), is_signed, scale_in(p, input_scale, "the input scale", 1),
      scale_in(p, output_scale, "the output scale", logarithm ? 1.0f / 16 : 1.0f / 256),
      zero_point_in(p, output_zero, "the output zero point",
                    (logarithm ? 255 : 0) - (is_signed ? 128 : 0))};
  const Operand y = p.output_in_place(0, x.shape);
  if (p.offload(descriptor::QuantizedSoftmax{
          op.input_scale, op.output_scale, op.output_zero_point, {op.view, logarithm, x, y}}))
    return;
  const Shape strip{op.view.length, std::min(op.view.inner, kernels::max_strip_width)};
  const Address floats = p.scratch(DataType::float32, strip).address;
  const Address in = x.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    kernel(op, context.at<uint8_t>(in), context.at(floats), context.at<uint8_t>(out));
  });
}

void plan_quantized_softmax(Planning& p) { plan_quantized(p, p.kernels().quantized_softmax); }

void plan_quantized_log_softmax(Planning& p) {
  plan_quantized(p, kernels::full_only(p.kernels()).quantized_log_softmax);
}

constexpr uint8_t logarithm = variant_of(Form::logarithm);

constexpr Operator operators[] = {
    {.name = "Softmax",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_softmax,
     .primitive = Primitive::softmax,
     .traits = Trait::softmax,
     .quantized_form = "ai.fourlane.QuantizedSoftmax"},
    {.name = "LogSoftmax",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_softmax,
     .variant = logarithm,
     .primitive = Primitive::softmax,
     .traits = Trait::softmax,
     .quantized_form = "ai.fourlane.QuantizedLogSoftmax"},
    {.name = "ai.fourlane.SoftmaxGrad",
     .inputs = "x:T dy:T",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "axis:int flatten:int from_output:int diagonal:int",
     .infer = same_rank,
     .plan = plan_gradient},
    {.name = "ai.fourlane.LogSoftmaxGrad",
     .inputs = "x:T dy:T",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "axis:int flatten:int from_output:int",
     .infer = same_rank,
     .plan = plan_gradient,
     .variant = logarithm},
    {.name = "ai.fourlane.QuantizedSoftmax",
     .engine = Engine::lite,
     .inputs = "x:T x_scale:float32 x_zero_point:any? y_scale:float32? y_zero_point:any?",
     .outputs = "y:T",
     .types = types::bytes,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_quantized_softmax,
     .primitive = Primitive::quantized_softmax},
    {.name = "ai.fourlane.QuantizedLogSoftmax",
     .inputs = "x:T x_scale:float32 x_zero_point:any? y_scale:float32? y_zero_point:any?",
     .outputs = "y:T",
     .types = types::bytes,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_quantized_log_softmax,
     .variant = logarithm,
     .primitive = Primitive::quantized_softmax},
};

}  // namespace

FOURLANE_FAMILY(softmax_operators, operators)

}  // namespace fourlane
