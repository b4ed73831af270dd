// onnxruntime's small fusions for newer language models: gates, and the mixing of several residual
// streams.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Input `i`, a parameter that may have another float type than the data.
ValueId in_float32(Translation& t, size_t i) {
  return t.builder.cast(t.input(i), DataType::float32);
}

ValueId rms_normalized(Translation& t, ValueId x) {
  return t.builder.op("fourlane.RmsNormalization", {x},
                      Attributes().set_real("epsilon", t.node.attributes.real("epsilon", 1e-5f)));
}

// A Reshape to a computed shape hides the rank, which the rewrites need.
ValueId with_rank(Translation& t, ValueId y, int rank) {
  t.builder.graph().values[y].rank = rank;
  return y;
}

ValueId shaped_like_input(Translation& t, ValueId y) {
  y = decompose(t.builder, "y x => Reshape(y, Shape(x), allowzero=1)", {y, t.input(0)});
  return with_rank(t, y, t.rank());
}

void lower_gated_add(Translation& t) {
  const ValueId gated = apply_to(t.builder, t.input(1), "Mul", t.input(2), "the gate");
  t.set_output(0, apply_to(t.builder, t.input(0), "Add", gated, "the gated input"));
}

// Each run of as many elements as the scale has is normalized alone.
void lower_gated_norm(Translation& t) {
  Builder& g = t.builder;
  const bool is_sigmoid = t.node.attributes.choice("activation", "silu swish sigmoid") == 2;
  const ValueId scale = decompose(g, "scale => Reshape(scale, [-1])", {t.input(1)});
  const ValueId runs = decompose(g, "x scale => Reshape(x, Concat([-1], Shape(scale), axis=0))",
                                 {t.input(0), scale});
  const ValueId y = shaped_like_input(t, g.op("Mul", {rms_normalized(t, runs), scale}));
  const ValueId gate = g.op(is_sigmoid ? "Sigmoid" : "Swish", {t.input(2)});
  t.set_output(0, apply_to(g, y, "Mul", gate, "the gate"));
}

void lower_linear_attention_gate(Translation& t) {
  define(t, "a bias scale => Mul(Softplus(Add(a, Reshape(bias, [-1]))), Reshape(scale, [-1]))",
         {t.input(0), t.input(1), t.input(2)});
  if (t.wants_output(1)) t.set_output(1, t.builder.op("Sigmoid", {required(t, 3)}));
}

void lower_scaled_silu(Translation& t) {
  define(t, "x scale => Swish(Mul(x, scale))",
         {t.input(0), t.has_input(1) ? in_float32(t, 1) : t.real("alpha", 1)});
}

// Each stream lets the value through as far as its key and its query agree.
void lower_engram_gate(Translation& t) {
  enum Input : uint8_t { key, query, value, key_scale, query_scale, output_scale };
  Builder& g = t.builder;
  const auto normalized = [&](ValueId x, Input scale) {
    return apply_to(g, rms_normalized(t, x), "Mul", required(t, scale), "a scale");
  };
  const ValueId gated =
      decompose(g,
                "key query value => width = Cast(Shape(key, start=-1), to=float32);"
                "dot = Div(ReduceSum(Mul(key, query), [-1]), Sqrt(width));"
                "gate = Sigmoid(Mul(Sign(dot), Sqrt(Max(Abs(dot), 0.000001))));"
                "Mul(gate, Unsqueeze(value, [-2]))",
                {normalized(t.input(key), key_scale), normalized(t.input(query), query_scale),
                 t.input(value)});
  t.set_output(0, gated);
  if (t.wants_output(1)) t.set_output(1, normalized(gated, output_scale));
}

// Input 0 as [..., streams, width]. With "num_branches", its streams lie side by side in one axis.
ValueId streams_of(Translation& t) {
  const int64_t count = t.integer("num_branches");
  if (count == 0) return t.input(0);
  if (count < 0) fail(ErrorCode::bad_attribute, "num_branches must not be negative");
  return decompose(t.builder,
                   "x count => Reshape(x, Concat(Shape(x, end=-1), count,"
                   "Div(Shape(x, start=-1), count), axis=0), allowzero=1)",
                   {t.input(0), t.builder.integers({count})});
}

// Input `i`, which has a factor for each stream or for each of its elements, in their axes.
ValueId factors_for(Translation& t, ValueId streams, size_t i) {
  return decompose(
      t.builder,
      "factors streams => Reshape(factors, Concat(Shape(streams, end=-1), [-1], axis=0))",
      {in_float32(t, i), streams});
}

void lower_stream_norm(Translation& t) {
  Builder& g = t.builder;
  ValueId y = rms_normalized(t, streams_of(t));
  if (t.has_input(1)) {
    y = decompose(g, "y scale => Mul(y, Reshape(scale, Concat([-1], Shape(y, start=-1), axis=0)))",
                  {y, in_float32(t, 1)});
  }
  t.set_output(0, shaped_like_input(t, y));
}

void lower_pre_mix(Translation& t) {
  const ValueId streams = streams_of(t);
  const ValueId y = decompose(
      t.builder,
      "streams factors scale => Mul(ReduceSum(Mul(streams, factors), [-2], keepdims=0), scale)",
      {streams, factors_for(t, streams, 1), t.real("reduction_scale", 1)});
  const int rank = streams == t.input(0) ? t.rank() - 1 : t.rank();
  t.set_output(0, with_rank(t, y, rank > 0 ? rank : unknown_rank));
}

// Row i of the mixing matrix says how much of stream i goes into each of the new ones.
void lower_post_mix(Translation& t) {
  enum Input : uint8_t { data, branch, branch_factors, mixing_matrix };
  Builder& g = t.builder;
  const ValueId streams = streams_of(t);
  const ValueId mixed =
      t.has_input(mixing_matrix)
          ? g.op("MatMul", {move_axis(g, in_float32(t, mixing_matrix), -1, -2), streams})
          : streams;
  const ValueId y =
      decompose(g, "mixed branch factors => Add(mixed, Mul(factors, Unsqueeze(branch, [-2])))",
                {mixed, t.input(branch), factors_for(t, streams, branch_factors)});
  t.set_output(0, shaped_like_input(t, y));
}

constexpr Lowering table[] = {
    {.op_type = "com.microsoft.BranchwiseRMSNorm",
     .inputs = "x scale?",
     .types = types::float32,
     .attributes = "epsilon:float num_branches:int",
     .lower = lower_stream_norm},
    {.op_type = "com.microsoft.EngramGate",
     .inputs = "key query value key_scale query_scale output_scale?",
     .outputs = "y normalized?",
     .types = types::float32,
     .attributes = "epsilon:float",
     .lower = lower_engram_gate},
    {.op_type = "com.microsoft.GatedAdd",
     .inputs = "x y gate",
     .types = types::float32,
     .lower = lower_gated_add},
    {.op_type = "com.microsoft.GatedRMSNorm",
     .inputs = "x scale gate",
     .types = types::float32,
     .attributes = "activation:string epsilon:float",
     .lower = lower_gated_norm},
    {.op_type = "com.microsoft.HyperConnectionPostMix",
     .inputs = "streams branch branch_factors mixing_matrix?",
     .types = types::float32,
     .attributes = "num_branches:int",
     .lower = lower_post_mix},
    {.op_type = "com.microsoft.HyperConnectionPreMix",
     .inputs = "streams factors",
     .types = types::float32,
     .attributes = "num_branches:int reduction_scale:float",
     .lower = lower_pre_mix},
    {.op_type = "com.microsoft.LinearAttentionGate",
     .inputs = "a bias scale b?",
     .outputs = "decay beta?",
     .types = types::float32,
     .lower = lower_linear_attention_gate},
    {.op_type = "com.microsoft.ScaledSiLU",
     .inputs = "x scale?",
     .types = types::float32,
     .attributes = "alpha:float",
     .lower = lower_scaled_silu},
};

}  // namespace

FOURLANE_FAMILY(language_lowerings, table)

}  // namespace fourlane::onnx
