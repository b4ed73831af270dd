// Rare kinds of attention and of rotary embedding, in terms of the common ones.
#include "onnx/lower/attention.h"

#include <algorithm>

#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Applies the subgraph in an attribute, if the node has it.
ValueId modified(Translation& t, const char* modifier, ValueId x) {
  if (t.node.attributes.find(modifier) == nullptr) return x;
  if (t.subgraphs == nullptr) fail(ErrorCode::unsupported, "a subgraph");
  const ValueIds results =
      t.subgraphs->import(static_cast<size_t>(t.integer(modifier)), t.builder, {x});
  if (results.size() != 1) fail(ErrorCode::bad_model, "{} must have one output", modifier);
  return t.builder.cast(results[0], t.builder.value(x).type);
}

// Heads are repeated as exporters do it, so that a modifier that only adds a mask is still fused.
void lower_flex_attention(Translation& t) {
  enum Input : uint8_t { queries, keys, values };
  Builder& g = t.builder;
  Attributes& attributes = t.node.attributes;
  const DataType working =
      data_type_from_onnx(t.integer("softmax_precision", static_cast<int64_t>(t.type())));
  check_type(working, types::floats);
  if (t.type() == DataType::float32 && attributes.find("score_mod") == nullptr &&
      attributes.find("prob_mod") == nullptr) {
    return t.set_output(0, call(g, "Attention", t.node.inputs, attributes)[0]);
  }
  const auto repeated = [&](Input i) {
    return decompose(
        g,
        "x q => copies = Div(Shape(q, start=1, end=2), Shape(x, start=1, end=2));"
        "each = Expand(Unsqueeze(x, [2]), Concat([1,1], copies, [1,1], axis=0));"
        "Reshape(each, Concat(Shape(q, end=2), Shape(x, start=2), axis=0), allowzero=1)",
        {t.input(i), t.input(queries)});
  };
  const ValueId scaled = decompose(g,
                                   attributes.find("scale") != nullptr
                                       ? "q => Mul(q, attribute(scale, default=1))"
                                       : "q => Div(q, Sqrt(CastLike(Shape(q, start=3), q)))",
                                   {t.input(queries)}, attributes);
  const ValueId scores = g.op("MatMul", {scaled, g.transpose(repeated(keys), {0, 1, 3, 2})});
  const ValueId weights =
      call(g, "Softmax", {modified(t, "score_mod", g.cast(scores, working))}, {})[0];
  t.set_output(
      0, g.op("MatMul", {g.cast(modified(t, "prob_mod", weights), t.type()), repeated(values)}));
}

// MultiHeadAttention for one token, with its inputs in another order. The width of the beams is
// also in the shape of cache_indirection, and the scores are given whenever they are wanted.
void lower_decoder_attention(Translation& t) {
  Attributes& attributes = t.node.attributes;
  ValueIds inputs;
  for (const size_t i : {0, 1, 2, 10, 3, 4, 5, 6, 7, 9}) inputs.push_back(t.input(i));
  if (!t.has_input(1) && !t.has_input(2)) {
    std::ranges::copy(
        call(t.builder, "Split", {t.input(0)}, Attributes().set_integer("axis", 2), 3),
        inputs.begin());
  }
  if (t.has_input(5) && t.integer("past_present_share_buffer") != 0) {
    required(t, 7);
  } else {
    inputs.resize(8);
  }
  attributes.remove("past_present_share_buffer");
  attributes.remove("output_qk");
  t.op_type = "fourlane.MultiHeadAttention";
  t.node.inputs = inputs;
  translate(t);
}

// A token has a position in time, in height and in width, and each column of the tables of angles
// follows one of the three. So a table is made that has a row for each token.
void lower_multimodal_rotary(Translation& t) {
  enum Input : uint8_t { data, positions, cos, sin };
  constexpr int64_t longest_section = 1 << 16;
  Builder& g = t.builder;
  Attributes& attributes = t.node.attributes;
  const Integers sections = attributes.integers("mrope_section");
  const int64_t layout = t.integer("mrope_layout");
  const auto is_size = [](int64_t size) { return size >= 0 && size <= longest_section; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, is_size) || layout < 0 || layout > 1)
    fail(ErrorCode::bad_attribute, "mrope_section must be 3 sizes, and mrope_layout 0 or 1");
  Integers followed;
  for (int64_t column = 0; column < sections[0] + sections[1] + sections[2]; ++column) {
    const int64_t in_turn = column / 3 < sections[column % 3] ? column % 3 : 0;
    const int64_t in_section = column < sections[0]                 ? 0
                               : column < sections[0] + sections[1] ? 1
                                                                    : 2;
    followed.push_back(layout == 1 ? in_turn : in_section);
  }
  // A negative position must not count from the end, so it is made too large.
  const ValueId rows =
      decompose(g,
                "positions followed => checked = Where(Less(positions, 0), 2147483647, positions);"
                "Flatten(Transpose(Gather(checked, followed), perm=[1,2,0]), axis=2)",
                {t.input(positions), g.integers(followed)});
  const auto by_token = [&](Input table) {
    return decompose(g,
                     "table rows => Mul(GatherElements(table, rows), attribute(scale, default=1))",
                     {t.input(table), rows}, attributes);
  };
  const ValueId cosines = by_token(cos);
  const ValueId sines = by_token(sin);
  attributes.remove("mrope_section");
  attributes.remove("mrope_layout");
  define(
      t,
      "x positions cos sin => tokens = Range(int64(0), Gather(Shape(cos), int64(0)), int64(1));"
      "com.microsoft.RotaryEmbedding(x, Reshape(tokens, Shape(positions, start=1), allowzero=1), "
      "cos, sin, ...attributes)",
      {t.input(data), t.input(positions), cosines, sines});
}

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.preview.FlexAttention",
     .inputs = "query key value",
     .types = types::reals,
     .attributes = "prob_mod:graph scale:float score_mod:graph softmax_precision:int",
     .lower = lower_flex_attention},
    {.op_type = "com.microsoft.DecoderMaskedMultiHeadAttention",
     .inputs = "query key? value? mask? attention_bias? past_key? past_value? past_length? "
               "beam_width? cache_indirection? bias?",
     .outputs = "y present_key? present_value? scores?",
     .types = types::float32,
     .attributes = "mask_filter_value:float num_heads:int! output_qk:int "
                   "past_present_share_buffer:int scale:float",
     .lower = lower_decoder_attention},
    {.op_type = "com.microsoft.MRotaryEmbedding",
     .inputs = "x position_ids cos_cache sin_cache",
     .types = types::float32,
     .attributes = "mrope_layout:int mrope_section:ints! interleaved:int is_packed_batching:int "
                   "num_heads:int rotary_embedding_dim:int scale:float",
     .lower = lower_multimodal_rotary},
};

}  // namespace

// The packed input is [batch, length, heads, 3, depth], or without the queries has 2 for the 3.
void unpack_attention_inputs(Translation& t) {
  Builder& g = t.builder;
  const size_t first = t.has_input(1) ? 1 : 0;
  const ValueIds parts = call(g, "Split", {required(t, first), g.integers(Integers(3 - first, 1))},
                              Attributes().set_integer("axis", -2), 3 - first);
  for (size_t i = first; i < 3; ++i) {
    t.node.set_input(i,
                     decompose(g, "x => Reshape(Squeeze(x, [3]), [0,0,-1])", {parts[i - first]}));
  }
}

// onnxruntime computes it as GPT-NeoX does: by halves, and with a base of 10,000.
ValueId rotated_by_position(Translation& t, ValueId x, ValueId past, ValueId past_length) {
  Builder& g = t.builder;
  if (past_length == no_value) {
    past_length =
        past != no_value ? decompose(g, "past => Gather(Shape(past), [3])", {past}) : g.real(0);
  }
  const int64_t heads = t.integer("num_heads");
  const int64_t depth = t.integer("rotary_embedding_dim");
  return decompose(
      g,
      "given heads start x => sizes = Cast(Shape(x), to=float32);"
      "depth = Where(Equal(given, 0), Div(Gather(sizes, int64(2)), heads), given);"
      "positions = Add(Cast(start, to=float32), Range(0, Gather(sizes, int64(1)), 1));"
      "angles = Div(Unsqueeze(positions, [1]), Pow(10000, Div(Range(0, depth, 2), depth)));"
      "com.microsoft.RotaryEmbedding(x, [0], CastLike(Cos(angles), x), CastLike(Sin(angles), x), "
      "...attributes)",
      {g.real(static_cast<float>(depth)), g.real(static_cast<float>(heads)), past_length, x},
      Attributes().set_integer("num_heads", heads).set_integer("rotary_embedding_dim", depth));
}

FOURLANE_FAMILY(attention_lowerings, table)

}  // namespace fourlane::onnx
