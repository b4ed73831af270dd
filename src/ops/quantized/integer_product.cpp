// ONNX's matrix products and convolutions of 8-bit values, with exact 32-bit sums. These slow forms
// take all that ONNX allows. A rewrite turns the usual cases into those of fused_product.cpp.
#include "ops/common/wide.h"
#include "ops/conv/window.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/product.h"
#include "ops/quantized/quantize.h"

namespace fourlane {
namespace {

using kernels::Binary;

// The positions of one factor's inputs among the node's. Only the QLinear forms have scales.
struct Factor {
  size_t values, zero_point, scale;
};

// MatMulInteger and ConvInteger give their sums. The QLinear forms quantize them again.
enum class Form : uint8_t { integer, qlinear };

// The inputs of the QLinear forms that follow the two factors.
enum OutputInput : uint8_t { output_scale = 6, output_zero_point, bias };

// Factor 0 is the left one, or the image. Factor 1 is the right one, or the weights.
Factor factor_of(const Node& node, size_t i) {
  if (node.op->variant == variant_of(Form::integer)) return {i, i + 2, SIZE_MAX};
  return {3 * i, 3 * i + 2, 3 * i + 1};
}

void infer_types(Inference& inference) {
  const Node& node = inference.node();
  check_constant_count(inference, output_scale, "the output scale", 1);
  check_constant_count(inference, output_zero_point, "the output zero point", 1);
  const auto type_of = [&](size_t i) {
    return node.input(i) != no_value ? inference.input(i).type : DataType::unknown;
  };
  for (const Factor factor : {factor_of(node, 0), factor_of(node, 1),
                              Factor{output_zero_point, output_zero_point, output_scale}}) {
    const DataType type = type_of(factor.values);
    const DataType zero_point = type_of(factor.zero_point);
    check_type(type, types::bytes);
    check_type(type_of(factor.scale), types::float32 | types::halves);
    if (type != DataType::unknown && zero_point != DataType::unknown && zero_point != type) {
      fail(ErrorCode::bad_type, "input {} must be {}, but is {}", factor.zero_point, type,
           zero_point);
    }
  }
  if (node.op->variant == variant_of(Form::qlinear)) inference.set_type(type_of(output_zero_point));
}

void check_column_counts(const Inference& inference, size_t columns) {
  const Factor weights = factor_of(inference.node(), 1);
  check_constant_count(inference, weights.scale, "the weights' scale", columns, true);
  check_constant_count(inference, weights.zero_point, "the weights' zero point", columns, true);
  check_constant_count(inference, bias, "the bias", columns);
}

void infer_product(Inference& inference) {
  infer_types(inference);
  if (const Shape& b = inference.constant(factor_of(inference.node(), 1).values).shape();
      b.rank() == 2)
    check_column_counts(inference, b[1]);
  inference.set_rank(product_rank(inference.input(0).rank,
                                  inference.input(factor_of(inference.node(), 1).values).rank));
}

void infer_integer_convolution(Inference& inference) {
  infer_types(inference);
  const Factor image = factor_of(inference.node(), 0);
  check_constant_count(inference, image.scale, "the input's scale", 1);
  check_constant_count(inference, image.zero_point, "the input's zero point", 1);
  if (const Shape& filters = inference.constant(factor_of(inference.node(), 1).values).shape();
      filters.rank() > 0)
    check_column_counts(inference, filters[0]);
  infer_window(inference, inference.input(factor_of(inference.node(), 1).values).rank);
}

// Input `i` as `type`. A list runs along the axis that has `trailing` others after it.
Operand parameter(Planning& p, size_t i, DataType type, size_t trailing) {
  const Operand given = converted(p, p.input(i), type);
  if (given.elements() == 1) return given.view({});
  return given.rank() == 1 ? along_axis(given, 0, trailing + 1) : given;
}

// `values` as int32, less the zero point in that input. `trailing` is as for parameter().
Operand less_zero_point(Planning& p, const Operand& values, size_t zero_point, size_t trailing) {
  const Operand y = converted(p, values, DataType::int32);
  if (!p.input(zero_point)) return y;
  const Operand offset = parameter(p, zero_point, y.type, trailing);
  check_broadcasts_to(offset.shape, y.shape, "a zero point");
  emit_binary(p, Binary::subtract, y, offset, y);
  return y;
}

// The result in the form that the operator gives. The columns are the last axis of `sums`.
Operand as_output(Planning& p, const Operand& sums) {
  if (p.variant<Form>() == Form::integer) return sums;
  check_scalar(p, output_scale, "the output scale");
  check_scalar(p, output_zero_point, "the output zero point");
  const auto scale = [&](size_t i, size_t trailing) {
    return parameter(p, i, DataType::float32, trailing);
  };
  const Operand row_scales = scale(factor_of(p.node(), 0).scale, 1);
  const Operand column_scales = scale(factor_of(p.node(), 1).scale, 0);
  const Operand factors = combined(p, Binary::multiply, row_scales, column_scales);
  check_broadcasts_to(factors.shape, sums.shape, "a scale");
  emit_binary(p, Binary::divide, factors, scale(output_scale, 0), factors);
  const Operand scaled = converted(p, sums, DataType::float32);
  emit_binary(p, Binary::multiply, scaled, factors, scaled);
  return round_and_saturate(p, scaled, p.input(output_zero_point).view({}), p.output_type());
}

void plan_product(Planning& p) {
  const Factor a = factor_of(p.node(), 0);
  const Factor b = factor_of(p.node(), 1);
  const Operand left = less_zero_point(p, p.input(a.values), a.zero_point, 1);
  const Operand right = less_zero_point(p, p.input(b.values), b.zero_point, 0);
  p.set_output(0, as_output(p, multiplied_int32(p, left, right)));
}

// The zero point is subtracted first, so that the padding is 0.
void plan_convolution(Planning& p) {
  const Factor x = factor_of(p.node(), 0);
  const Factor w = factor_of(p.node(), 1);
  const Operand& weights = p.input(w.values);
  group_count(p, weights.shape);
  check_scalar(p, x.zero_point, "the input's zero point");
  check_scalar(p, x.scale, "the input's scale");
  for (const size_t i : {w.zero_point, w.scale}) {
    if (p.input(i).elements() != 1)
      check_input_shape(p, i, "the weights' zero point and scale", {weights.shape[0]});
  }
  check_input_shape(p, bias, "the bias", {weights.shape[0]});
  const Operand image = less_zero_point(p, channels_last_input(p), x.zero_point, 0);
  const Operand filters = less_zero_point(p, weights, w.zero_point, weights.rank() - 1);
  const Operand sums = plain_convolution(p, image, filters, multiplied_int32);
  if (p.input(bias)) emit_binary(p, Binary::add, sums, p.input(bias), sums);
  set_channels_last_output(p, as_output(p, sums));
}

constexpr const char* window_attributes =
    "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints";
constexpr uint8_t qlinear_variant = variant_of(Form::qlinear);

constexpr Operator operators[] = {
    {.name = "MatMulInteger",
     .engine = Engine::lite,
     .inputs = "a:T b:any a_zero_point:T? b_zero_point:any?",
     .outputs = "y:int32",
     .types = types::bytes,
     .infer = infer_product,
     .plan = plan_product,
     .traits = Trait::checks_constants,
     .quantized_form = "fourlane.IntegerMatMul"},
    {.name = "QLinearMatMul",
     .engine = Engine::lite,
     .inputs = "a:T a_scale:any a_zero_point:T b:any b_scale:any b_zero_point:any y_scale:any "
               "y_zero_point:any",
     .outputs = "y:inferred",
     .types = types::bytes,
     .infer = infer_product,
     .plan = plan_product,
     .variant = qlinear_variant,
     .traits = Trait::checks_constants,
     .quantized_form = "fourlane.IntegerMatMul"},
    {.name = "ConvInteger",
     .engine = Engine::lite,
     .inputs = "x:T w:any x_zero_point:T? w_zero_point:any?",
     .outputs = "y:int32",
     .types = types::bytes,
     .attributes = window_attributes,
     .infer = infer_integer_convolution,
     .plan = plan_convolution,
     .traits = Trait::checks_constants,
     .layout = Layout::spatial,
     .quantized_form = "fourlane.IntegerConv"},
    {.name = "QLinearConv",
     .engine = Engine::lite,
     .inputs = "x:T x_scale:any x_zero_point:T w:any w_scale:any w_zero_point:any y_scale:any "
               "y_zero_point:any bias:int32?",
     .outputs = "y:inferred",
     .types = types::bytes,
     .attributes = window_attributes,
     .infer = infer_integer_convolution,
     .plan = plan_convolution,
     .variant = qlinear_variant,
     .traits = Trait::checks_constants,
     .layout = Layout::spatial,
     .quantized_form = "fourlane.IntegerConv"},
};

}  // namespace

FOURLANE_FAMILY(integer_product_operators, operators)

}  // namespace fourlane
