// onnxruntime's own operators that are a standard one in another form, or a few of them.
#include <limits>

#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void lower_copy(Translation& t) { t.set_output(0, t.input(0)); }

// Gives the node to an operator that takes the same inputs and attributes.
void lower_to(Translation& t, std::string_view op_type) {
  t.set_output(0, call(t.builder, op_type, t.node.inputs, t.node.attributes)[0]);
}

// For those that ONNX has since taken in under the same name.
void lower_adopted(Translation& t) {
  lower_to(t, std::string_view(t.op_type).substr(t.op_type.rfind('.') + 1));
}

void lower_transpose_matmul(Translation& t) { lower_to(t, "com.microsoft.FusedMatMul"); }

void lower_expand_dims(Translation& t) { lower_to(t, "Unsqueeze"); }

// The pads may be a matrix of one row.
void lower_pad(Translation& t) {
  define(t, "x pads value => Pad(x, Reshape(pads, [-1]), value, ...attributes)",
         {t.input(0), t.input(1), t.input(2)});
}

void lower_range(Translation& t) {
  if (!t.has_input(2)) t.node.set_input(2, t.builder.real(1, t.type()));
  lower_adopted(t);
}

void lower_unique(Translation& t) {
  const ValueIds results =
      call(t.builder, "Unique", t.node.inputs, Attributes().set_integer("sorted", 0), 4);
  // It lacks the second output of ONNX's, the position where each value is first found.
  for (size_t i = 0; i < 3; ++i) t.set_output(i, results[i == 0 ? 0 : i + 1]);
}

void lower_fused_gemm(Translation& t) {
  Attributes& attributes = t.node.attributes;
  const std::string activation = attributes.find("activation")->texts[0];
  position_among(
      "Celu Elu HardSigmoid LeakyRelu ParametricSoftplus Relu ScaledTanh Selu Sigmoid Softplus "
      "Softsign Tanh ThresholdedRelu",
      activation, "activation");
  attributes.remove("activation");
  static constexpr struct {
    const char *name, *taken_by;
  } known_parameters[] = {
      {"alpha",
       "Celu Elu HardSigmoid LeakyRelu ParametricSoftplus ScaledTanh Selu ThresholdedRelu"},
      {"beta", "HardSigmoid ParametricSoftplus ScaledTanh"},
      {"gamma", "Selu"}};
  Attributes parameters;
  for (const auto& [name, taken_by] : known_parameters) {
    const std::string prefixed = fill_in("activation_{}", {name});
    const Attribute* const given = attributes.find(prefixed);
    if (given != nullptr && is_among(taken_by, activation))
      parameters.set_real(name, given->reals[0]);
    attributes.remove(prefixed);
  }
  const ValueIds product = call(t.builder, "Gemm", t.node.inputs, attributes);
  t.set_output(0, call(t.builder, activation, product, parameters)[0]);
}

void lower_matmul_integer16(Translation& t) {
  Builder& g = t.builder;
  check_type(t.type(1), only(DataType::int16) | only(DataType::uint16));
  const bool is_unsigned = t.type(0) == DataType::uint16 && t.type(1) == DataType::uint16;
  const DataType type = is_unsigned ? DataType::uint32 : DataType::int32;
  t.set_output(0, g.op("MatMul", {g.cast(t.input(0), type), g.cast(t.input(1), type)}));
}

// |a - b|² = |a|² - 2 a·b + |b|², which rounding may leave just below 0.
void lower_distances(Translation& t) {
  const bool takes_root = t.node.attributes.choice("metric", "sqeuclidean euclidean") != 0;
  const ValueId squares =
      decompose(t.builder,
                "a b => rest = Gemm(Mul(a, -2), b, ReduceSumSquare(b, [1], keepdims=0), transB=1);"
                "Relu(Add(rest, ReduceSumSquare(a, [1])))",
                {t.input(0), t.input(1)});
  t.set_output(0, takes_root ? t.builder.op("Sqrt", {squares}) : squares);
}

void lower_channels_last(Translation& t, std::string_view op_type) {
  t.node.inputs[0] = move_axis(t.builder, t.input(0), -1, 1);
  const ValueId y = call(t.builder, op_type, t.node.inputs, t.node.attributes)[0];
  t.set_output(0, move_axis(t.builder, y, 1, -1));
}

void lower_nhwc_max_pool(Translation& t) { lower_channels_last(t, "MaxPool"); }

// The weights have their usual order in either layout.
void lower_quantized_conv(Translation& t) {
  const bool is_channels_last = t.integer("channels_last") != 0;
  t.node.attributes.remove("channels_last");
  (is_channels_last ? lower_channels_last : lower_to)(t, "QLinearConv");
}

// The pads of a transposed convolution crop its result. Only the two SAME modes overrule them.
void lower_conv_transpose(Translation& t) {
  Builder& g = t.builder;
  const Attributes& attributes = t.node.attributes;
  ValueId y = g.op("ConvTranspose", {t.input(0), t.input(1), t.input(3)}, attributes);
  if (t.has_input(2) && attributes.choice("auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER") < 2) {
    y = decompose(g, "y pads axes => Pad(y, Neg(pads), none, axes)",
                  {y, t.input(2), axes_from(g, y, 2)});
  }
  t.set_output(0, y);
}

void lower_masked_max_pool(Translation& t) {
  const ValueId lowest = t.builder.real(std::numeric_limits<float>::lowest());
  define(t, "x mask lowest => MaxPool(Where(Cast(mask, to=bool), x, lowest), ...attributes)",
         {t.input(0), t.input(1), lowest});
}

// Each row of input 0 is the characters of a word, padded with zeros. A word that is shorter than
// the window still has one window, and one that starts with padding gives zeros.
void lower_word_embedding(Translation& t) {
  const ValueId lowest = t.builder.real(std::numeric_limits<float>::lowest());
  define(t,
         "lowest words weights bias table =>"
         "characters = Transpose(Gather(table, words), perm=[0,2,1]);"
         "sums = Conv(characters, Transpose(Squeeze(weights, [1]), perm=[0,2,1]), bias);"
         "is_character = Greater(Cast(words, to=int64), int64(0));"
         "lengths = ReduceSum(Cast(is_character, to=int64), [1]);"
         "last = Max(Sub(lengths, Shape(weights, start=2, end=3)), int64(0));"
         "places = Range(int64(0), Gather(Shape(sums), int64(2)), int64(1));"
         "inside = Where(Unsqueeze(Greater(places, last), [1]), lowest, sums);"
         "Where(Gather(is_character, [0], axis=1), Tanh(ReduceMax(inside, [2], keepdims=0)), 0)",
         {lowest, t.input(0), t.input(1), t.input(2), t.input(3)});
}

constexpr Lowering table[] = {
    {.op_type = "MemcpyFromHost", .inputs = "x", .types = types::all, .lower = lower_copy},
    {.op_type = "MemcpyToHost", .inputs = "x", .types = types::all, .lower = lower_copy},
    {.op_type = "com.microsoft.CDist",
     .inputs = "a b",
     .types = types::reals,
     .attributes = "metric:string",
     .lower = lower_distances},
    {.op_type = "com.microsoft.ConvTransposeWithDynamicPads",
     .inputs = "x weights pads? bias?",
     .types = types::float32,
     .attributes = "auto_pad:string dilations:ints group:int kernel_shape:ints "
                   "output_padding:ints strides:ints",
     .lower = lower_conv_transpose},
    {.op_type = "com.microsoft.ExpandDims",
     .inputs = "x axis",
     .types = types::all,
     .lower = lower_expand_dims},
    {.op_type = "com.microsoft.FusedGemm",
     .inputs = "a b c?",
     .types = types::reals,
     .attributes = "activation:string! activation_alpha:float activation_beta:float "
                   "activation_gamma:float alpha:float beta:float transA:int transB:int",
     .lower = lower_fused_gemm},
    {.op_type = "com.microsoft.GatherND",
     .inputs = "data indices",
     .types = types::all,
     .lower = lower_adopted},
    {.op_type = "com.microsoft.GridSample",
     .inputs = "x grid",
     .types = types::all,
     .attributes = "align_corners:int mode:string padding_mode:string",
     .lower = lower_adopted},
    {.op_type = "com.microsoft.MatMulInteger16",
     .inputs = "a b",
     .types = only(DataType::int16) | only(DataType::uint16),
     .lower = lower_matmul_integer16},
    {.op_type = "com.microsoft.MaxpoolWithMask",
     .inputs = "x mask",
     .types = types::float32,
     .attributes = "auto_pad:string kernel_shape:ints! pads:ints storage_order:int strides:ints",
     .lower = lower_masked_max_pool},
    {.op_type = "com.microsoft.NhwcMaxPool",
     .inputs = "x",
     .types = types::bytes,
     .attributes =
         "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! pads:ints strides:ints",
     .lower = lower_nhwc_max_pool},
    {.op_type = "com.microsoft.Pad",
     .inputs = "x pads value?",
     .types = types::all,
     .attributes = "mode:string",
     .lower = lower_pad},
    {.op_type = "com.microsoft.QLinearConv",
     .inputs = "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point bias?",
     .types = types::bytes,
     .attributes = "auto_pad:string channels_last:int dilations:ints group:int kernel_shape:ints "
                   "pads:ints strides:ints",
     .lower = lower_quantized_conv},
    {.op_type = "com.microsoft.Range",
     .inputs = "start limit delta?",
     .types = types::numbers,
     .lower = lower_range},
    {.op_type = "com.microsoft.SampleOp", .inputs = "x", .types = types::all, .lower = lower_copy},
    {.op_type = "com.microsoft.TransposeMatMul",
     .inputs = "a b",
     .types = types::reals,
     .attributes = "alpha:float transA:int transB:int",
     .lower = lower_transpose_matmul},
    {.op_type = "com.microsoft.Trilu",
     .inputs = "x k?",
     .types = types::all,
     .attributes = "upper:int",
     .lower = lower_adopted},
    {.op_type = "com.microsoft.Unique",
     .inputs = "x",
     .outputs = "y? inverse_indices? counts?",
     .types = types::all,
     .lower = lower_unique},
    {.op_type = "com.microsoft.WordConvEmbedding",
     .inputs = "words weights bias table",
     .types = types::indices,
     .attributes = "char_embedding_size:int conv_window_size:int embedding_size:int",
     .lower = lower_word_embedding},
};

}  // namespace

FOURLANE_FAMILY(contrib_lowerings, table)

}  // namespace fourlane::onnx
