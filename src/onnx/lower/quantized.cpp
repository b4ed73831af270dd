// onnxruntime's quantized operators, decomposed into those of ONNX, which the rewrites then fuse.
#include "base/fail.h"
#include "onnx/lower/formula.h"
#include "onnx/lower/fused.h"

namespace fourlane::onnx {
namespace {

// Checks that input `i`, a scale, and the next, its zero point, are each for a whole tensor.
void check_quantization(const Translation& t, size_t i) {
  for (const size_t k : {i, i + 1}) {
    if (const Tensor& given = t.builder.graph().constant(t.input(k));
        given && given.shape().elements() != 1)
      fail(ErrorCode::bad_model, "input {} must have 1 element, but has {}", k,
           given.shape().elements());
  }
}

// Input `i` as floats. The next two inputs are its scale and its zero point.
ValueId dequantized(Translation& t, size_t i) {
  check_quantization(t, i + 1);
  return t.builder.op("DequantizeLinear", {required(t, i), required(t, i + 1), t.input(i + 2)});
}

// Quantizes `y` to the type of input `like`, and makes it the output. `scale` is the position of
// the input that has the scale, and the zero point follows it.
void set_quantized_output(Translation& t, ValueId y, size_t scale, size_t like = 0) {
  check_quantization(t, scale);
  t.set_output(0, t.builder.op("QuantizeLinear", {y, required(t, scale), t.input(scale + 1)},
                               Attributes().set_integer("output_dtype",
                                                        static_cast<int64_t>(t.type(like)))));
}

// The name of the float operator, without "com.microsoft.QLinear".
std::string_view float_name(const Translation& t) {
  return std::string_view(t.op_type).substr(std::string_view("com.microsoft.QLinear").size());
}

void lower_alias(Translation& t) {
  t.set_output(0, call(t.builder, std::string_view(t.op_type).substr(t.op_type.rfind('.') + 1),
                       t.node.inputs, t.node.attributes)[0]);
}

void lower_binary(Translation& t) {
  const ValueId a = dequantized(t, 0);
  set_quantized_output(t, t.builder.op(float_name(t), {a, dequantized(t, 3)}), 6);
}

void lower_unary(Translation& t) {
  const bool is_channels_last = t.integer("channels_last") != 0;
  t.node.attributes.remove("channels_last");
  const ValueId x = dequantized(t, 0);
  const ValueId y =
      call(t.builder, float_name(t), {is_channels_last ? move_axis(t.builder, x, -1, 1) : x},
           t.node.attributes)[0];
  set_quantized_output(t, is_channels_last ? move_axis(t.builder, y, 1, -1) : y, 3);
}

void lower_concat(Translation& t) {
  ValueIds parts;
  for (size_t i = 2; i < t.node.inputs.size(); i += 3) parts.push_back(dequantized(t, i));
  set_quantized_output(t, call(t.builder, "Concat", parts, t.node.attributes)[0], 0, 2);
}

void lower_where(Translation& t) {
  const ValueId yes = dequantized(t, 1);
  set_quantized_output(t, t.builder.op("Where", {t.input(0), yes, dequantized(t, 4)}), 7, 1);
}

// Its attribute "opset" says which opset's Softmax is meant.
void lower_softmax(Translation& t) {
  check_quantization(t, 1);
  check_quantization(t, 3);
  t.set_output(0, t.builder.op("ai.fourlane.QuantizedSoftmax",
                               {t.input(0), t.input(1), t.input(2), t.input(3),
                                t.has_input(4) ? t.input(4) : t.builder.integer(0)},
                               Attributes()
                                   .set_integer("axis", t.integer("axis", -1))
                                   .set_integer("flatten", t.integer("opset") < 13)));
}

struct QuantizedMatrix {
  ValueId quantized, scale, zero_point;
};

// The dequantized product in float32, with the bias if there is one.
ValueId scaled_product(Builder& g, const QuantizedMatrix& a, const QuantizedMatrix& b,
                       ValueId bias) {
  const Shape& weights = g.graph().constant(b.quantized).shape();
  for (const ValueId id : {b.scale, bias}) {
    const Tensor& list = g.graph().constant(id);
    if (const size_t count = list.shape().elements();
        list && weights.rank() == 2 && count != weights[1] && (count != 1 || id == bias)) {
      fail(ErrorCode::bad_model, "{} must have {} elements, but has {}",
           id == bias ? "the bias" : "the weights' scale", weights[1], count);
    }
  }
  const auto real = [&](ValueId id) { return g.cast(id, DataType::float32); };
  const ValueId sums =
      g.op("MatMulInteger", {a.quantized, b.quantized, a.zero_point, b.zero_point});
  const ValueId y = g.op("Mul", {real(sums), g.op("Mul", {real(a.scale), real(b.scale)})});
  return bias != no_value ? g.op("Add", {y, real(bias)}) : y;
}

void lower_dynamic_matmul(Translation& t) {
  const ValueIds a = call(t.builder, "DynamicQuantizeLinear", {t.input(0)}, {}, 3);
  t.set_output(0, scaled_product(t.builder, {a[0], a[1], a[2]},
                                 {t.input(1), t.input(2), t.input(3)}, t.input(4)));
}

void lower_matmul_to_float(Translation& t) {
  const ValueId y = scaled_product(t.builder, {t.input(0), t.input(2), t.input(4)},
                                   {t.input(1), t.input(3), t.input(5)}, t.input(6));
  t.set_output(0, t.builder.cast(y, t.type(2)));
}

// QGemm's C is quantized with the scale of the product.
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
    y = decompose(g, "y c a b => Add(y, Mul(Cast(c, to=float32), Mul(a, b)))",
                  {y, t.input(6), a_scale, t.input(4)});
  if (!t.has_input(7)) return t.set_output(0, y);
  set_quantized_output(t, y, 7, t.has_input(8) ? 8 : 0);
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
  lower_projected_attention(t, t.builder.cast(projected, t.type(bias)), t.input(mask),
                            t.input(past), no_value, no_value);
}

// The five quantized tensors are inputs 2 to 6. Their scales start at 8, and their zero points
// at 13.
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
  for (size_t i = 0; i < 2; ++i) t.set_output(i, results[i]);
}

// The weights become floats, and the data is not quantized at all.
void lower_lstm(Translation& t) {
  ValueIds inputs;
  for (size_t i = 0; i < 8; ++i) inputs.push_back(t.input(i));
  for (size_t i = 1; i < 3; ++i) {
    inputs[i] = decompose(t.builder,
                          "scale w zero => each = Concat(Shape(w, end=1), [1,-1], axis=0);"
                          "steps = Sub(Cast(w, to=float32), Reshape(Cast(zero, to=float32), each));"
                          "Transpose(Mul(steps, Reshape(scale, each)), perm=[0,2,1])",
                          {required(t, 6 + 2 * i), t.input(i), required(t, 7 + 2 * i)});
  }
  const ValueIds results = call(t.builder, "LSTM", inputs, t.node.attributes, 3);
  for (size_t i = 0; i < 3; ++i) t.set_output(i, results[i]);
}

namespace blocks {

enum Input : uint8_t { data, quantized, scales, zero_points, groups, bias };

// Whether g_idx is a constant that puts each row of the weights in the block where it lies.
bool has_groups_in_order(const Translation& t) {
  const Tensor& given = t.builder.graph().constant(t.input(groups));
  const int64_t block_size = t.integer("block_size");
  if (!given || given.type() != DataType::int32 || block_size < 1) return false;
  int64_t row = 0;
  for (const int32_t group : given.elements<int32_t>()) {
    if (group != row++ / block_size) return false;
  }
  return row >= t.integer("K");
}

// With g_idx, each row of the weights names the block whose scale it has. The weights become
// floats.
void lower_with_groups(Translation& t) {
  Builder& g = t.builder;
  const int64_t bits = t.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorCode::unsupported, "{} bits", bits);
  const ValueId by_column = g.integers({static_cast<int64_t>(checked_size(t.integer("N"))), -1});
  const auto floats = [&](Input i) {
    const ValueId x = g.op("Reshape", {t.input(i), by_column});
    if (t.type(i) != DataType::uint8) return x;
    return decompose(
        g,
        "x bits => shifts = Cast(Range(int64(0), int64(8), bits), to=uint8);"
        "top = BitShift(Unsqueeze(x, [2]), Sub(Sub(8, CastLike(bits, x)), shifts), "
        "direction='LEFT');"
        "Cast(Flatten(BitShift(top, Sub(8, CastLike(bits, x)), direction='RIGHT')), to=float32)",
        {x, g.integer(bits)});
  };
  const ValueId depth = g.integers({static_cast<int64_t>(checked_size(t.integer("K")))});
  const ValueId picks =
      decompose(g, "groups depth => Slice(groups, [0], depth)", {t.input(groups), depth});
  const auto by_row = [&](Input i) {
    return g.op("Gather", {floats(i), picks}, Attributes().set_integer("axis", 1));
  };
  const ValueId y = decompose(
      g,
      "x w depth zeros scales => MatMul(x, Transpose(Mul(Sub(Slice(w, [0], depth, [1]), zeros), "
      "scales)))",
      {t.input(data), floats(quantized), depth,
       t.has_input(zero_points) ? by_row(zero_points) : g.real(static_cast<float>(1 << (bits - 1))),
       by_row(scales)});
  t.set_output(0, t.has_input(bias) ? apply_to(g, y, "Add", t.input(bias), "the bias") : y);
}

// The data stays float32, which every accuracy_level allows.
void lower_matmul(Translation& t) {
  // Any other layout is that of a CUDA kernel.
  if (t.integer("weight_prepacked") != 0) fail(ErrorCode::unsupported, "weight_prepacked");
  if (t.has_input(groups)) {
    t.builder.graph().require_full(t.op_type);
    if (is_full_engine() && !has_groups_in_order(t)) return lower_with_groups(t);
    t.node.inputs[groups] = no_value;
  }
  t.node.attributes.remove("weight_prepacked");
  t.node.attributes.remove("accuracy_level");
  if (t.integer("bits") == 2) {
    // So `inspect` gives the name that the file has.
    t.builder.graph().require_full(t.op_type);
    t.set_output(0, call(t.builder, "fourlane.TwoBitMatMul", t.node.inputs, t.node.attributes)[0]);
    return;
  }
  t.set_output(0, t.builder.op("fourlane.BlockMatMul",
                               {t.input(data), t.input(quantized), t.input(bias), no_value,
                                t.input(scales), t.input(zero_points)},
                               t.node.attributes));
}

}  // namespace blocks

constexpr Lowering table[] = {
    {.op_type = "com.microsoft.DequantizeLinear",
     .engine = Engine::lite,
     .inputs = "x scale zero_point?",
     .types = types::integers | types::nibbles,
     .attributes = "axis:int",
     .lower = lower_alias},
    {.op_type = "com.microsoft.DynamicQuantizeLSTM",
     .engine = Engine::lite,
     .inputs = "x w r bias? lengths? initial_h? initial_c? peepholes? w_scale w_zero_point "
               "r_scale r_zero_point",
     .outputs = "y? last_h? last_c?",
     .types = types::float32,
     .attributes = "activation_alpha:floats activation_beta:floats activations:strings clip:float "
                   "direction:string hidden_size:int input_forget:int",
     .lower = lower_lstm},
    {.op_type = "com.microsoft.DynamicQuantizeMatMul",
     .engine = Engine::lite,
     .inputs = "a b b_scale b_zero_point? bias?",
     .types = types::float32,
     .lower = lower_dynamic_matmul},
    {.op_type = "com.microsoft.MatMulIntegerToFloat",
     .engine = Engine::lite,
     .inputs = "a b a_scale b_scale a_zero_point? b_zero_point? bias?",
     .types = types::bytes,
     .lower = lower_matmul_to_float},
    {.op_type = "com.microsoft.MatMulNBits",
     .engine = Engine::lite,
     .inputs = "x weights scales zero_points? g_idx? bias?",
     .types = types::float32,
     .attributes = "K:int! N:int! accuracy_level:int bits:int block_size:int! weight_prepacked:int",
     .lower = blocks::lower_matmul},
    {.op_type = "com.microsoft.QAttention",
     .engine = Engine::lite,
     .inputs = "x weights bias scale weight_scale mask? zero_point? weight_zero_point? past?",
     .outputs = "y present?",
     .types = types::bytes,
     .attributes = "do_rotary:int mask_filter_value:float num_heads:int! "
                   "past_present_share_buffer:int scale:float unidirectional:int",
     .lower = lower_attention},
    {.op_type = "com.microsoft.QEmbedLayerNormalization",
     .engine = Engine::lite,
     .inputs = "ids segment_ids? words positions segments? gamma beta mask? words_scale "
               "positions_scale segments_scale? gamma_scale beta_scale words_zero_point? "
               "positions_zero_point? segments_zero_point? gamma_zero_point? beta_zero_point?",
     .outputs = "y mask_index?",
     .types = types::indices,
     .attributes = "epsilon:float mask_index_type:int",
     .lower = lower_embed_norm},
    {.op_type = "com.microsoft.QGemm",
     .engine = Engine::lite,
     .inputs = "a a_scale a_zero_point b b_scale b_zero_point c? y_scale? y_zero_point?",
     .types = types::bytes,
     .attributes = "alpha:float transA:int transB:int",
     .lower = lower_gemm},
    {.op_type = "com.microsoft.QLinearAdd",
     .engine = Engine::lite,
     .inputs = "a a_scale a_zero_point? b b_scale b_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .lower = lower_binary},
    {.op_type = "com.microsoft.QLinearAveragePool",
     .engine = Engine::lite,
     .inputs = "x x_scale x_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .attributes = "auto_pad:string ceil_mode:int channels_last:int count_include_pad:int "
                   "kernel_shape:ints! pads:ints strides:ints",
     .lower = lower_unary},
    {.op_type = "com.microsoft.QLinearConcat",
     .engine = Engine::lite,
     .inputs = "y_scale y_zero_point x x_scale x_zero_point? more_triples?...",
     .types = types::float32,
     .attributes = "axis:int!",
     .lower = lower_concat},
    {.op_type = "com.microsoft.QLinearGlobalAveragePool",
     .engine = Engine::lite,
     .inputs = "x x_scale x_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .attributes = "channels_last:int",
     .lower = lower_unary},
    {.op_type = "com.microsoft.QLinearLeakyRelu",
     .engine = Engine::lite,
     .inputs = "x x_scale x_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .attributes = "alpha:float",
     .lower = lower_unary},
    {.op_type = "com.microsoft.QLinearMul",
     .engine = Engine::lite,
     .inputs = "a a_scale a_zero_point? b b_scale b_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .lower = lower_binary},
    {.op_type = "com.microsoft.QLinearSigmoid",
     .engine = Engine::lite,
     .inputs = "x x_scale x_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .lower = lower_unary},
    {.op_type = "com.microsoft.QLinearSoftmax",
     .engine = Engine::lite,
     .inputs = "x x_scale x_zero_point? y_scale y_zero_point?",
     .types = types::bytes,
     .attributes = "axis:int opset:int!",
     .lower = lower_softmax},
    {.op_type = "com.microsoft.QLinearWhere",
     .engine = Engine::lite,
     .inputs = "condition a a_scale a_zero_point? b b_scale b_zero_point? y_scale y_zero_point?",
     .types = types::boolean,
     .lower = lower_where},
    {.op_type = "com.microsoft.QuantizeLinear",
     .engine = Engine::lite,
     .inputs = "x scale zero_point?",
     .types = types::float32 | types::halves,
     .attributes = "axis:int",
     .lower = lower_alias},
};

}  // namespace

FOURLANE_FAMILY(quantized_lowerings, table)

}  // namespace fourlane::onnx
