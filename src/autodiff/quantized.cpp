// Quantization, and products of quantized values. The gradient of quantized values is float32, and
// is that of the integers themselves. Rounding passes it straight through, and saturation stops it,
// as in PyTorch's fake quantization.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/quantized.h"

namespace fourlane::autodiff {
namespace {

ValueId as_floats(Backward& backward, ValueId x) {
  return backward.builder().cast(x, DataType::float32);
}

// Whether a scale or a zero point is left out, or is known to be one number.
bool is_single(const Backward& backward, ValueId id) {
  const Tensor& constant = backward.builder().graph().constant(id);
  return id == no_value || backward.rank(id) == 0 || (constant && constant.shape().elements() == 1);
}

// What the quantized `number` of this type stands for, in a shape that broadcasts to `x`.
ValueId value_of(Backward& backward, float number, DataType type, ValueId x, ValueId scale,
                 ValueId zero_point) {
  ValueId numbers = backward.builder().real(number, type);
  Attributes attributes;
  if (!is_single(backward, scale) || !is_single(backward, zero_point)) {
    numbers = backward.decompose("number x => Expand(number, Shape(x))", {numbers, x});
    attributes.set_integer("axis", backward.attributes().integer("axis", 1))
        .set_integer("block_size", backward.attributes().integer("block_size"));
  }
  return backward.apply("DequantizeLinear", {numbers, as_floats(backward, scale), zero_point},
                        attributes);
}

ValueId step_of(Backward& backward, ValueId x, ValueId scale) {
  return value_of(backward, 1, DataType::uint8, x, scale, no_value);
}

// The gradient of the floats `x`, which the node quantizes to give y.
ValueId before_rounding(Backward& backward, ValueId x, ValueId scale, ValueId zero_point) {
  const DataType type = backward.builder().value(backward.node().output()).type;
  const float levels = size_of(type) == 1 ? 256 : 65536;
  const float lowest = is_signed_integer(type) ? -levels / 2 : 0;
  return backward.evaluate(
      "dy x step low high => half = Mul(step, 0.5);"
      "Where(Or(Less(x, Sub(low, half)), Greater(x, Add(high, half))), 0, Div(dy, step))",
      std::array{backward.output_gradient(0), as_floats(backward, x), step_of(backward, x, scale),
                 value_of(backward, lowest, type, x, scale, zero_point),
                 value_of(backward, lowest + levels - 1, type, x, scale, zero_point)},
      {});
}

void derive_quantize(Backward& backward) {
  backward.derive(
      0, "g => CastLike(g, a)",
      {before_rounding(backward, backward.input(0), backward.input(1), backward.input(2))});
}

void derive_dequantize(Backward& backward) {
  backward.derive(0, "step => Mul(Cast(dy, to=float32), step)",
                  {step_of(backward, backward.input(0), backward.input(1))});
}

// The range holds every element, and counts as a constant.
void derive_dynamic_quantize(Backward& backward) {
  ValueId scale = backward.node().output(1);
  if (scale == no_value)
    scale = backward.add_node("DynamicQuantizeLinear", {backward.input(0)}, {}, 2)[1];
  backward.derive(0, "scale => Div(dy, scale)", {scale});
}

// The input's zero point cancels out.
void derive_softmax(Backward& backward) {
  Builder& g = backward.builder();
  const DataType type = g.value(backward.input(0)).type;
  const ValueId floats =
      backward.decompose("Softmax(Mul(Cast(a, to=float32), Reshape(b, [])), ...attributes)");
  const ValueId scale = backward.input(3) != no_value ? backward.input(3) : g.real(1.0f / 256);
  const ValueId zero_point =
      backward.input(4) != no_value ? backward.input(4) : g.real(type == DataType::int8 ? -128 : 0);
  backward.derive(
      0, "p g => Mul(ai.fourlane.SoftmaxGrad(p, g, ...attributes, from_output=1), Reshape(b, []))",
      {floats, before_rounding(backward, floats, scale, g.cast(zero_point, type))});
}

// A scale, a zero point or a bias as floats. A list runs along the axis that has `trailing` others
// after it.
ValueId parameter(Backward& backward, ValueId id, int trailing) {
  Builder& g = backward.builder();
  if (id == no_value) return g.real(0);
  const ValueId floats = as_floats(backward, id);
  if (backward.rank(id) > 1) return floats;
  if (backward.rank(id) == unknown_rank || trailing < 0)
    fail(ErrorCode::unsupported, "an input of unknown rank");
  Integers shape(is_single(backward, id) ? 0 : trailing + 1, 1);
  if (!shape.empty()) shape[0] = -1;
  return g.op("Reshape", {floats, g.integers(shape)});
}

// MatMulInteger and ConvInteger, and the QLinear forms, which quantize those sums again.
void derive_integer_product(Backward& backward) {
  Builder& g = backward.builder();
  const bool is_qlinear = backward.input(6) != no_value;
  const bool is_convolution = backward.node().op->layout == Layout::spatial;
  const size_t right = is_qlinear ? 3 : 1;
  const ValueId weights = backward.input(right);
  const ValueId zero_points = backward.input(right + 2);
  ValueId gradient = backward.output_gradient(0);
  if (is_qlinear) {
    // The result does not tell what saturated, so the sums are computed again.
    const int trailing = is_convolution ? backward.rank(weights) - 2 : 0;
    const ValueId sums = backward.apply(
        is_convolution ? "ConvInteger" : "MatMulInteger",
        {backward.input(0), weights, backward.input(2), zero_points}, backward.attributes());
    const ValueId scales = g.op("Mul", {parameter(backward, backward.input(1), 1),
                                        parameter(backward, backward.input(4), trailing)});
    const ValueId floats =
        backward.decompose("sums bias scales => Mul(Add(Cast(sums, to=float32), bias), scales)",
                           {sums, parameter(backward, backward.input(8), trailing), scales});
    gradient = g.op(
        "Mul", {before_rounding(backward, floats, backward.input(6), backward.input(7)), scales});
  }
  const ValueIds centered{weights, g.real(1), zero_points};
  if (is_convolution) {
    return backward.derive(
        0, "g w => fourlane.ConvInputGrad(g, w, none, none, Shape(a), ...attributes)",
        {gradient,
         dequantized_in_each_run(backward, centered, Attributes().set_integer("axis", 0))});
  }
  if (backward.rank(weights) == 2 && !backward.needs_gradient(right) &&
      (zero_points == no_value || backward.rank(zero_points) < 2)) {
    // In this form, a rewrite keeps constant weights quantized.
    return backward.derive(0, "g w => MatMul(g, Transpose(w, perm=[1,0]))",
                           {gradient, backward.apply("DequantizeLinear", centered, {})});
  }
  if (backward.rank(backward.input(0)) == 1 || backward.rank(weights) == 1)
    fail(ErrorCode::unsupported, "a vector");
  const auto transposed = [&](size_t i, size_t zero_point, int trailing) {
    return backward.decompose(
        "x zero => fourlane.MoveAxis(Sub(Cast(x, to=float32), zero), from=-1, to=-2)",
        {backward.input(i), parameter(backward, backward.input(zero_point), trailing)});
  };
  backward.derive(0, "g t => SumLike(MatMul(g, t), a)",
                  {gradient, transposed(right, right + 2, 0)});
  backward.derive(right, "g t w => SumLike(MatMul(t, g), w)",
                  {gradient, transposed(0, 2, 1), weights});
}

// The two operators have their inputs in different orders.
void derive_block_product(Backward& backward) {
  const bool has_two_bits = backward.node().is("fourlane.TwoBitMatMul");
  const size_t scales = has_two_bits ? 2 : 4;
  const size_t bias = has_two_bits ? 5 : 2;
  backward.derive(0, "s z => fourlane.BlockMatMulGrad(dy, b, none, none, s, z, ...attributes)",
                  {backward.input(scales), backward.input(scales + 1)});
  backward.derive(bias, "bias => SumLike(dy, bias)", {backward.input(bias)});
}

void derive_bitsandbytes(Backward& backward) {
  Attributes attributes = backward.attributes();
  attributes.set_integer("transB", attributes.integer("transB", 1) == 0 ? 1 : 0);
  backward.add_gradient(
      0, backward.apply(backward.node().op->name,
                        {backward.output_gradient(0), backward.input(1), backward.input(2)},
                        attributes));
}

constexpr Rule rules[] = {
    {"QuantizeLinear", derive_quantize},
    {"DequantizeLinear", derive_dequantize},
    {"DynamicQuantizeLinear", derive_dynamic_quantize},
    {"ai.fourlane.QuantizedSoftmax", derive_softmax},
    {"ConvInteger MatMulInteger QLinearConv QLinearMatMul", derive_integer_product},
    {"fourlane.BlockMatMul fourlane.TwoBitMatMul", derive_block_product},
    {"com.microsoft.MatMulBnb4", derive_bitsandbytes},
};

}  // namespace

ValueId dequantized_in_each_run(Backward& backward, ValueIds inputs, const Attributes& attributes) {
  // The factor is 1, but is not known before a run.
  inputs[1] = backward.decompose(
      "scale => Mul(scale, CastLike(Greater(Size(dy), int64(-1)), scale))", {inputs[1]});
  return backward.apply("DequantizeLinear", inputs, attributes);
}

std::span<const Rule> quantized_rules() { return rules; }

}  // namespace fourlane::autodiff
