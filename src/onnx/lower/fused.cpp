// The operators that onnxruntime's optimizer fuses, taken apart again for our own rewrites.
#include "onnx/lower/fused.h"

#include "base/fail.h"
#include "onnx/lower/attention.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void lower_fused_matmul(Translation& t) {
  Builder& g = t.builder;
  const auto operand = [&](size_t i, const char* batch_flag, const char* flag) {
    ValueId x = t.input(i);
    if (t.integer(batch_flag) != 0) x = move_axis(g, x, 0, -2);
    return t.integer(flag) != 0 && t.rank(i) != 1 ? move_axis(g, x, -1, -2) : x;
  };
  const ValueId y =
      g.op("MatMul", {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")});
  t.set_output(0,
               t.node.attributes.real("alpha", 1) == 1 ? y : g.op("Mul", {y, t.real("alpha", 1)}));
}

void lower_fused_conv(Translation& t) {
  Builder& g = t.builder;
  Attributes& attributes = t.node.attributes;
  static constexpr const char* names[] = {"Identity",  "Relu",      "Tanh",        "Sigmoid",
                                          "HardSwish", "LeakyRelu", "HardSigmoid", "Clip"};
  static constexpr const char* parameter_names[][2] = {
      {"alpha"}, {"alpha", "beta"}, {"min", "max"}};
  constexpr size_t first_with_parameters = 5;
  const size_t activation = attributes.choice(
      "activation", "Identity Relu Tanh Sigmoid HardSwish LeakyRelu HardSigmoid Clip");
  Attributes parameters;
  for (size_t i = 0; activation >= first_with_parameters && i < 2; ++i) {
    const char* const name = parameter_names[activation - first_with_parameters][i];
    const Attribute* const given = attributes.find("activation_params");
    if (name == nullptr) break;
    if (given == nullptr || i >= given->reals.size()) {
      fail(ErrorCode::bad_attribute, "activation_params lacks the {} of {}", name,
           names[activation]);
    }
    parameters.set_real(name, given->reals[i]);
  }
  attributes.remove("activation");
  attributes.remove("activation_params");
  ValueId y = g.op("Conv", {t.input(0), t.input(1), t.input(2)}, attributes);
  if (t.has_input(3)) y = g.op("Add", {y, t.input(3)});
  t.set_output(0, call(g, names[activation], {y}, parameters)[0]);
}

Attributes with_epsilon(const Translation& t) {
  return Attributes().set_real("epsilon", t.node.attributes.real("epsilon", 1e-12f));
}

// The statistics stay float32, also for half floats.
void lower_skip_norm(Translation& t) {
  Builder& g = t.builder;
  const bool is_centered = t.op_type.ends_with("SkipLayerNormalization");
  const auto input = [&](size_t i) {
    return t.has_input(i) && is_half(t.type(i)) ? g.cast(t.input(i), DataType::float32)
                                                : t.input(i);
  };
  const ValueId bias = input(is_centered ? 4 : 3);
  if (bias != no_value && g.value(bias).rank > 1)
    fail(ErrorCode::bad_shape, "the bias must be a list");
  // The bias first, so that it can join a product that gives the input.
  const ValueId biased =
      bias != no_value ? apply_to(g, input(0), "Add", bias, "the bias") : input(0);
  const ValueId sum = apply_to(g, biased, "Add", input(1), "the skip input");
  t.set_output(3, g.cast(sum, t.type()));
  const size_t statistics = !t.wants_output(1) && !t.wants_output(2) ? 0 : is_centered ? 2 : 1;
  const ValueIds results = is_centered ? call(g, "LayerNormalization", {sum, input(2), input(3)},
                                              with_epsilon(t), 1 + statistics)
                                       : call(g, "fourlane.RmsNormalization", {sum, input(2)},
                                              with_epsilon(t), 1 + statistics);
  t.set_output(0, g.cast(results[0], t.type()));
  if (t.wants_output(1))
    t.set_output(
        1, is_centered ? results[1] : decompose(g, "like => Expand(0, Shape(like))", {results[1]}));
  t.set_output(2, results.back());
}

void lower_embed_norm(Translation& t) {
  enum Input : uint8_t {
    ids,
    segment_ids,
    words,
    positions,
    segments,
    scale,
    bias,
    mask,
    position_ids
  };
  Builder& g = t.builder;
  for (const size_t i : {words, positions, scale, bias}) {
    required(t, i);
  }
  if (t.has_input(segment_ids) != t.has_input(segments)) {
    fail(ErrorCode::bad_model, "segment_ids and segment_embedding must be given together");
  }
  const DataType type = t.type(words);
  const DataType working = is_half(type) ? DataType::float32 : type;
  const auto looked_up = [&](Input table, ValueId rows) {
    return g.cast(g.op("Gather", {t.input(table), rows}), working);
  };
  const ValueId places =
      t.has_input(position_ids)
          ? t.input(position_ids)
          : decompose(g, "ids => Range(int64(0), Gather(Shape(ids), int64(1)), int64(1))",
                      {t.input(ids)});
  ValueId sum = g.op("Add", {looked_up(words, t.input(ids)), looked_up(positions, places)});
  if (t.has_input(segments)) sum = g.op("Add", {sum, looked_up(segments, t.input(segment_ids))});
  t.set_output(2, g.cast(sum, type));
  t.set_output(0,
               g.cast(call(g, "LayerNormalization",
                           {sum, g.cast(t.input(scale), working), g.cast(t.input(bias), working)},
                           with_epsilon(t))[0],
                      type));
  t.set_output(
      1, t.has_input(mask)
             ? decompose(g, "mask => ReduceSum(Cast(Equal(mask, 1), to=int32), [1], keepdims=0)",
                         {t.input(mask)})
             : decompose(g, "ids => Expand(0, Shape(ids, end=1))", {t.input(ids)}));
}

void lower_attention(Translation& t) {
  enum Input : uint8_t { data, weights, bias, mask, past, attention_bias, past_length };
  ValueId projected = t.builder.op("MatMul", {t.input(data), t.input(weights)});
  if (t.has_input(bias)) projected = t.builder.op("Add", {projected, t.input(bias)});
  lower_projected_attention(t, projected, t.input(mask), t.input(past), t.input(attention_bias),
                            t.input(past_length));
}

constexpr Lowering table[] = {
    {.op_type = "com.microsoft.Attention",
     .engine = Engine::lite,
     .inputs = "x weights bias? mask? past? attention_bias? past_length?",
     .outputs = "y present?",
     .types = types::float32,
     .attributes = "do_rotary:int mask_filter_value:float num_heads:int! "
                   "past_present_share_buffer:int qkv_hidden_sizes:ints rotary_embedding_dim:int "
                   "scale:float unidirectional:int",
     .lower = lower_attention},
    {.op_type = "com.microsoft.EmbedLayerNormalization",
     .engine = Engine::lite,
     .inputs = "ids segment_ids? words positions segments? scale bias mask? position_ids?",
     .outputs = "y mask_index? sum?",
     .types = types::indices,
     .attributes = "epsilon:float mask_index_type:int",
     .lower = lower_embed_norm},
    {.op_type = "com.microsoft.FusedConv",
     .engine = Engine::lite,
     .inputs = "x weights bias? residual?",
     .types = types::reals,
     .attributes = "activation:string activation_params:floats auto_pad:string dilations:ints "
                   "group:int kernel_shape:ints pads:ints strides:ints",
     .lower = lower_fused_conv},
    {.op_type = "com.microsoft.FusedMatMul",
     .engine = Engine::lite,
     .inputs = "a b",
     .types = types::reals,
     .attributes = "alpha:float transA:int transB:int transBatchA:int transBatchB:int",
     .lower = lower_fused_matmul},
    {.op_type = "com.microsoft.SkipLayerNormalization",
     .engine = Engine::lite,
     .inputs = "x skip scale shift? bias?",
     .outputs = "y mean? inverse_deviation? sum?",
     .types = types::floats,
     .attributes = "epsilon:float",
     .lower = lower_skip_norm},
    {.op_type = "com.microsoft.SkipSimplifiedLayerNormalization",
     .engine = Engine::lite,
     .inputs = "x skip scale bias?",
     .outputs = "y mean? inverse_deviation? sum?",
     .types = types::floats,
     .attributes = "epsilon:float",
     .lower = lower_skip_norm},
};

}  // namespace

// Here `past` and the present each hold the keys and the values, stacked along axis 0.
void lower_projected_attention(Translation& t, ValueId projected, ValueId mask, ValueId past,
                               ValueId attention_bias, ValueId past_length) {
  Builder& g = t.builder;
  Attributes& attributes = t.node.attributes;
  const bool rotates = t.integer("do_rotary") != 0;
  const bool shares_buffer = t.integer("past_present_share_buffer") != 0 && past != no_value;
  if (rotates || shares_buffer) g.graph().require_full(t.op_type);
  const Integers sizes = attributes.integers("qkv_hidden_sizes");
  ValueIds inputs = call(g, "Split", {projected, sizes.empty() ? no_value : g.integers(sizes)},
                         Attributes().set_integer("axis", 2), 3);
  for (size_t i = 0; is_full_engine() && rotates && i < 2; ++i)
    inputs[i] = rotated_by_position(t, inputs[i], past, shares_buffer ? past_length : no_value);
  for (const ValueId id : {no_value, mask, attention_bias}) inputs.push_back(id);
  for (int64_t half = 0; past != no_value && half < 2; ++half) {
    inputs.push_back(g.op("Gather", {past, g.integer(half)}));
  }
  const char* op_type = "com.microsoft.MultiHeadAttention";
  if (is_full_engine() && shares_buffer) {
    if (past_length == no_value) fail(ErrorCode::bad_model, "past_sequence_length is missing");
    inputs.push_back(past_length);
    op_type = "fourlane.MultiHeadAttention";
  }
  for (const char* name :
       {"do_rotary", "past_present_share_buffer", "qkv_hidden_sizes", "rotary_embedding_dim"})
    attributes.remove(name);
  const ValueIds results = call(g, op_type, inputs, attributes, t.wants_output(1) ? 3 : 1);
  t.set_output(0, results[0]);
  if (!t.wants_output(1)) return;
  t.set_output(
      1, decompose(g, "keys values => Concat(Unsqueeze(keys, [0]), Unsqueeze(values, [0]), axis=0)",
                   {results[1], results[2]}));
}

void choose_attention_form(Translation& t) {
  if (t.op_type == "com.microsoft.MultiHeadAttention") {
    enum Input : uint8_t { values = 2, past_length = 8, cache_indirection };
    const bool has_buffer = t.has_input(past_length) || t.has_input(cache_indirection);
    if (has_buffer || !t.has_input(values)) t.builder.graph().require_full(t.op_type);
    if (is_full_engine() && !t.has_input(values)) unpack_attention_inputs(t);
    if (is_full_engine() && has_buffer) t.op_type = "fourlane.MultiHeadAttention";
  } else if (t.op_type == "com.microsoft.GroupQueryAttention") {
    // The kinds of the attributes have not been checked yet.
    const auto is_set = [&](const char* name) {
      const Attribute* const given = t.node.attributes.find(name);
      if (given == nullptr) return false;
      if (!given->integers.empty()) return given->integers[0] != 0;
      return !given->texts.empty() && !given->texts[0].empty() && given->texts[0] != "NONE";
    };
    constexpr size_t scores = 3;
    const bool is_compact =
        is_set("sliding_window_cache") || is_set("k_quant_type") || is_set("v_quant_type");
    if (is_compact || t.wants_output(scores)) t.builder.graph().require_full(t.op_type);
    if (is_full_engine() && is_compact) t.op_type = "fourlane.GroupQueryAttention";
  }
}

FOURLANE_FAMILY(fused_lowerings, table)

}  // namespace fourlane::onnx
