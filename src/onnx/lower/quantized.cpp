// onnxruntime's quantized operators, spelled in those of ONNX, which the rewrites then join.
#include "base/fail.h"
#include "onnx/lower/formula.h"
#include "onnx/lower/fused.h"

namespace fourlane::onnx {
namespace {

// Input `i` is a scale for a whole tensor, and the next is its zero point.
void check_quantization(const Translation& t, size_t i) {
  for (const size_t k : {i, i + 1}) {
    if (const Tensor& given = t.builder.graph().constant(t.input(k));
        given && given.shape().elements() != 1)
      fail(ErrorCode::bad_model, "input {} must have 1 element, but has {}", k,
           given.shape().elements());
  }
}

// Input `i`, whose scale and zero point follow it.
ValueId reals_of(Translation& t, size_t i) {
  check_quantization(t, i + 1);
  return t.builder.op("DequantizeLinear", {required(t, i), required(t, i + 1), t.input(i + 2)});
}

// Gives `y` as codes like those of input `like`, by the scale at `scale` and the zero point after
// it.
void give_codes(Translation& t, ValueId y, size_t scale, size_t like = 0) {
  check_quantization(t, scale);
  t.give(
      t.builder.op("QuantizeLinear", {y, required(t, scale), t.input(scale + 1)},
                   Attributes().set_integer("output_dtype", static_cast<int64_t>(t.type(like)))));
}

// The name of the float operator, without "com.microsoft.QLinear".
std::string_view float_name(const Translation& t) {
  return std::string_view(t.op_type).substr(std::string_view("com.microsoft.QLinear").size());
}

void lower_alias(Translation& t) {
  t.give(call(t.builder, std::string_view(t.op_type).substr(t.op_type.rfind('.') + 1),
              t.node.inputs, t.node.attributes)[0]);
}

void lower_binary(Translation& t) {
  const ValueId a = reals_of(t, 0);
  give_codes(t, t.builder.op(float_name(t), {a, reals_of(t, 3)}), 6);
}

void lower_unary(Translation& t) {
  const bool is_channels_last = t.integer("channels_last") != 0;
  t.node.attributes.remove("channels_last");
  const ValueId x = reals_of(t, 0);
  const ValueId y =
      call(t.builder, float_name(t), {is_channels_last ? move_axis(t.builder, x, -1, 1) : x},
           t.node.attributes)[0];
  give_codes(t, is_channels_last ? move_axis(t.builder, y, 1, -1) : y, 3);
}

void lower_concat(Translation& t) {
  ValueIds parts;
  for (size_t i = 2; i < t.node.inputs.size(); i += 3) parts.push_back(reals_of(t, i));
  give_codes(t, call(t.builder, "Concat", parts, t.node.attributes)[0], 0, 2);
}

void lower_where(Translation& t) {
  const ValueId yes = reals_of(t, 1);
  give_codes(t, t.builder.op("Where", {t.input(0), yes, reals_of(t, 4)}), 7, 1);
}

// Its attribute "opset" says which opset's Softmax is meant.
void lower_softmax(Translation& t) {
  check_quantization(t, 1);
  check_quantization(t, 3);
  t.give(t.builder.op("ai.fourlane.QuantizedSoftmax",
                      {t.input(0), t.input(1), t.input(2), t.input(3),
                       t.has_input(4) ? t.input(4) : t.builder.integer(0)},
                      Attributes()
                          .set_integer("axis", t.integer("axis", -1))
                          .set_integer("flatten", t.integer("opset") < 13)));
}

struct Factor {
  ValueId codes, scale, zero_point;
};

// In float32, with the bias if there is one.
ValueId scaled_product(Builder& g, const Factor& a, const Factor& b, ValueId bias) {
  const Shape& weights = g.graph().constant(b.codes).shape();
  for (const ValueId id : {b.scale, bias}) {
    const Tensor& list = g.graph().constant(id);
    if (const size_t count = list.shape().elements();
        list && weights.rank() == 2 && count != weights[1] && (count != 1 || id == bias)) {
      fail(ErrorCode::bad_model, "{} must have {} elements, but has {}",
           id == bias ? "the bias" : "the weights' scale", weights[1], count);
    }
  }
  const auto real = [&](ValueId id) { return g.cast(id, DataType::float32); };
  const ValueId sums = g.op("MatMulInteger", {a.codes, b.codes, a.zero_point, b.zero_point});
  const ValueId y = g.op("Mul", {real(sums), g.op("Mul", {real(a.scale), real(b.scale)})});
  return bias != no_value ? g.op("Add", {y, real(bias)}) : y;
}

void lower_dynamic_matmul(Translation& t) {
  const ValueIds a = call(t.builder, "DynamicQuantizeLinear", {t.input(0)}, {}, 3);
  t.give(scaled_product(t.builder, {a[0], a[1], a[2]}, {t.input(1), t.input(2), t.input(3)},
                        t.input(4)));
}

void lower_matmul_to_float(Translation& t) {
  const ValueId y = scaled_product(t.builder, {t.input(0), t.input(2), t.input(4)},
                                   {t.input(1), t.input(3), t.input(5)}, t.input(6));
  t.give(t.builder.cast(y, t.type(2)));
}

// Its C counts in the steps of the product.
void lower_gemm(Translation& t) {
  Builder& g = t.builder;
  const ValueId a_scale = g.op("Mul", {t.input(1), g.real(t.node.attributes.real("alpha", 1))});
  const ValueId a = gemm_matrix(t, 0, "transA");
  const Shape& stored = g.graph().constant(t.input(3)).shape();
  for (const size_t i : {4, 5}) {
    const Tensor& list = g.graph().constant(t.input(i));
    const size_t columns = stored[t.integer("transB") != 0 ? 0 : 1];
    if (const size_t count = list.shape().elements();
        list && stored.rank() == 2 && count != 1 && count != columns)
      fail(ErrorCode::bad_model,
           "the weights' scale and zero point must have {} elements, but have {}", columns, count);
  }
  ValueId y = scaled_product(g, {a, a_scale, t.input(2)},
                             {gemm_matrix(t, 3, "transB"), t.input(4), t.input(5)}, no_value);
  if (t.has_input(6))
    y = decompose(g, "y c a b => Add(y, Mul(Cast(c, to=1), Mul(a, b)))",
                  {y, t.input(6), a_scale, t.input(4)});
  if (!t.has_input(7)) return t.give(y);
  give_codes(t, y, 7, t.has_input(8) ? 8 : 0);
}

void lower_attention(Translation& t) {
  enum Input : uint8_t {
    data,
    weights,
    bias,
    scale,
    weight_scale,
    mask,
    zero_point,
    weight_zero_point,
    past
  };
  const ValueId projected = scaled_product(
      t.builder, {t.input(data), t.input(scale), t.input(zero_point)},
      {t.input(weights), t.input(weight_scale), t.input(weight_zero_point)}, t.input(bias));
  give_attention(t, t.builder.cast(projected, t.type(bias)), t.input(mask), t.input(past),
                 no_value);
}

// Five tables from input 2, then the mask, their scales and their zero points.
void lower_embed_norm(Translation& t) {
  ValueIds inputs{t.input(0), t.input(1)};
  for (size_t i = 2; i < 7; ++i) {
    inputs.push_back(
        t.has_input(i)
            ? t.builder.op("DequantizeLinear", {t.input(i), required(t, i + 6), t.input(i + 11)})
            : no_value);
  }
  inputs.push_back(t.input(7));
  const ValueIds results =
      call(t.builder, "com.microsoft.EmbedLayerNormalization", inputs, t.node.attributes, 2);
  for (size_t i = 0; i < 2; ++i) t.give(results[i], i);
}

// The weights become floats, and the data is not quantized at all.
void lower_lstm(Translation& t) {
  ValueIds inputs;
  for (size_t i = 0; i < 8; ++i) inputs.push_back(t.input(i));
  for (size_t i = 1; i < 3; ++i) {
    inputs[i] = decompose(t.builder,
                          "scale codes zero => each = Concat(Shape(codes, end=1), [1,-1], axis=0);"
                          "Transpose(Mul(Sub(Cast(codes, to=1), Reshape(Cast(zero, to=1), each)), "
                          "Reshape(scale, each)), perm=[0,2,1])",
                          {required(t, 6 + 2 * i), t.input(i), required(t, 7 + 2 * i)});
  }
  const ValueIds results = call(t.builder, "LSTM", inputs, t.node.attributes, 3);
  for (size_t i = 0; i < 3; ++i) t.give(results[i], i);
}

// The data stays float32, which every accuracy_level allows.
void lower_block_matmul(Translation& t) {
  enum Input : uint8_t { data, codes, scales, zero_points, groups, bias };
  if (t.has_input(groups)) fail(ErrorCode::unsupported, "g_idx");
  t.node.attributes.remove("accuracy_level");
  t.give(t.builder.op("fourlane.BlockMatMul",
                      {t.input(data), t.input(codes), t.input(bias), no_value, t.input(scales),
                       t.input(zero_points)},
                      t.node.attributes));
}

constexpr Lowering table[] = {
    {"com.microsoft.DequantizeLinear", 2, 3, 1, types::integers | types::nibbles, "axis:int",
     lower_alias},
    {"com.microsoft.DynamicQuantizeLSTM", 3, 12, 3, types::float32,
     "activation_alpha:floats activation_beta:floats activations:strings clip:float "
     "direction:string hidden_size:int "
     "input_forget:int",
     lower_lstm},
    {"com.microsoft.DynamicQuantizeMatMul", 3, 5, 1, types::float32, "", lower_dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 4, 7, 1, types::bytes, "", lower_matmul_to_float},
    {"com.microsoft.MatMulNBits", 3, 6, 1, types::float32,
     "K:int! N:int! accuracy_level:int bits:int block_size:int!", lower_block_matmul},
    {"com.microsoft.QAttention", 5, 9, 2, types::bytes,
     "do_rotary:int mask_filter_value:float num_heads:int! past_present_share_buffer:int "
     "scale:float "
     "unidirectional:int",
     lower_attention},
    {"com.microsoft.QEmbedLayerNormalization", 1, 18, 2, types::indices,
     "epsilon:float mask_index_type:int", lower_embed_norm},
    {"com.microsoft.QGemm", 6, 9, 1, types::bytes, "alpha:float transA:int transB:int", lower_gemm},
    {"com.microsoft.QLinearAdd", 2, 8, 1, types::bytes, "", lower_binary},
    {"com.microsoft.QLinearAveragePool", 2, 5, 1, types::bytes,
     "auto_pad:string ceil_mode:int channels_last:int count_include_pad:int kernel_shape:ints! "
     "pads:ints strides:ints",
     lower_unary},
    {"com.microsoft.QLinearConcat", 4, any_number, 1, types::float32, "axis:int!", lower_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 2, 5, 1, types::bytes, "channels_last:int",
     lower_unary},
    {"com.microsoft.QLinearLeakyRelu", 2, 5, 1, types::bytes, "alpha:float", lower_unary},
    {"com.microsoft.QLinearMul", 2, 8, 1, types::bytes, "", lower_binary},
    {"com.microsoft.QLinearSigmoid", 2, 5, 1, types::bytes, "", lower_unary},
    {"com.microsoft.QLinearSoftmax", 2, 5, 1, types::bytes, "axis:int opset:int!", lower_softmax},
    {"com.microsoft.QLinearWhere", 3, 9, 1, types::boolean, "", lower_where},
    {"com.microsoft.QuantizeLinear", 2, 3, 1, types::float32 | types::halves, "axis:int",
     lower_alias},
};

}  // namespace

std::span<const Lowering> quantized_lowerings() { return table; }

}  // namespace fourlane::onnx
