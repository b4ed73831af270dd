// Attention as one operator. The forward kernel keeps no scores, so they are computed again.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/rule.h"
#include "graph/sequence_inputs.h"

namespace fourlane::autodiff {
namespace {

// Those of inputs, of outputs and of the lists below. Output 0 is the result.
enum Position : uint8_t { queries, keys, values, scores };

// An attribute as a list of one, or `no_value` if it is absent or 0.
ValueId count_of(Backward& backward, const char* attribute) {
  const int64_t count = backward.attributes().integer(attribute);
  return count != 0 ? backward.builder().integers({count}) : no_value;
}

// Gives `count` heads an axis of their own, in an `x` that is laid out as input `i` is. Where the
// rank of that is not known, a count of heads means that it is [batch, length, heads * depth].
ValueId split_heads(Backward& backward, ValueId x, size_t i, ValueId count) {
  if (backward.rank(backward.input(i)) == 4 || count == no_value) return x;
  return backward.decompose(
      "x count => shape = Shape(Transpose(x, perm=[0,1,2]));"
      "depth = Div(Gather(shape, [2]), count);"
      "sizes = Concat(Gather(shape, [0,1]), count, depth, axis=0);"
      "Transpose(Reshape(x, sizes, allowzero=1), perm=[0,2,1,3])",
      {x, count});
}

// Adds the node once more, with four outputs: its result, all keys, all values, and the scores. An
// attribute `mode`, if there is one, chooses the `stage` of those.
ValueIds recompute(Backward& backward, const char* mode, int stage) {
  Attributes attributes = backward.attributes();
  if (mode != nullptr) attributes.set_integer(mode, stage);
  return backward.add_node(backward.node().op->name, backward.node().inputs, attributes, 4);
}

// Returns the gradients of the queries, the keys, the values and the masked scores. `heads` has the
// first three, as [batch, heads, length, depth], and then the weights that the softmax gave.
ValueIds attention_gradients(Backward& backward, const ValueIds& heads, ValueId result,
                             ValueId count) {
  const ValueId q = heads[queries];
  const ValueId k = heads[keys];
  const ValueId weights = heads[scores];
  // In grouped-query attention, the heads of queries that share a head of keys are stacked as rows.
  const auto grouped = [&](ValueId x) {
    return backward.decompose(
        "x k => rows = Div(ReduceProd(Shape(x, start=1, end=3)), Shape(k, start=1, end=2));"
        "Reshape(x, Concat(Shape(k, end=2), rows, Shape(x, start=3), axis=0), allowzero=1)",
        {x, k});
  };
  const auto for_each_pair = [&](ValueId rows, ValueId columns) {
    return backward.decompose(
        "p rows columns => each = MatMul(rows, Transpose(columns, perm=[0,1,3,2]));"
        "Reshape(each, Shape(p), allowzero=1)",
        {weights, grouped(rows), columns});
  };
  const auto transposed_product = [&](ValueId factors, ValueId rows) {
    return backward.decompose("factors rows => MatMul(Transpose(factors, perm=[0,1,3,2]), rows)",
                              {grouped(factors), grouped(rows)});
  };
  const ValueId dy = split_heads(backward,
                                 backward.output_gradient(0) != no_value
                                     ? backward.output_gradient(0)
                                     : backward.decompose("x => Expand(0, Shape(x))", {result}),
                                 queries, count);
  const ValueId masked = backward.decompose("p g => ai.fourlane.SoftmaxGrad(p, g, from_output=1)",
                                            {weights, for_each_pair(dy, heads[values])});
  const Attributes& attributes = backward.attributes();
  const bool has_scale = attributes.real("scale", 0) != 0 ||
                         (backward.node().is("Attention") && attributes.find("scale") != nullptr);
  const auto scaled = [&](ValueId x) {
    return backward.decompose(has_scale ? "x q => Mul(x, attribute(scale, default=1))"
                                        : "x q => Div(x, Sqrt(CastLike(Shape(q, start=3), x)))",
                              {x, q});
  };
  ValueId products = scaled(masked);
  if (attributes.real("softcap", 0) > 0) {
    products = backward.decompose(
        "g x => t = Tanh(Div(x, attribute(softcap, default=1))); Mul(Sub(1, Mul(t, t)), g)",
        {products, scaled(for_each_pair(q, k))});
  }
  return {backward.decompose("g k q => Reshape(MatMul(g, k), Shape(q), allowzero=1)",
                             {grouped(products), k, q}),
          transposed_product(products, q), transposed_product(weights, dy), masked};
}

void derive_mask(Backward& backward, size_t i, ValueId masked_scores) {
  backward.derive(i,
                  "g mask => last = Gather(Concat([1], Shape(mask), axis=0), [-1]);"
                  "reached = Slice(g, [0], Where(Equal(last, [1]), [2147483647], last), [-1]);"
                  "CastLike(SumLike(reached, mask), mask)",
                  {masked_scores, backward.input(i)});
}

// ONNX's Attention, and com.microsoft's MultiHeadAttention.
void derive_attention(Backward& backward) {
  const bool is_standard = backward.node().is("Attention");
  const size_t mask = is_standard ? 3 : 5;
  const size_t bias = is_standard ? SIZE_MAX : 3;
  const ValueId count = count_of(backward, is_standard ? "q_num_heads" : "num_heads");
  const size_t first = backward.node_count();
  ValueIds heads;
  for (const Position i : {queries, keys, values}) {
    ValueId x = backward.input(i);
    if (backward.input(bias) != no_value && backward.rank(x) != 4) {
      x = backward.decompose(
          "x i => from = Mul(Shape(a, start=2), i);"
          "Add(x, Slice(d, from, Add(from, Shape(x, start=2))))",
          {x, backward.builder().integer(i)});
    }
    x = split_heads(backward, x, i,
                    is_standard && i != queries ? count_of(backward, "kv_num_heads") : count);
    if (i != queries && backward.input(mask + i) != no_value)
      x = backward.decompose("x past => Concat(past, x, axis=2)", {x, backward.input(mask + i)});
    heads.push_back(x);
  }
  const ValueIds forward = recompute(backward, is_standard ? "qk_matmul_output_mode" : nullptr, 3);
  // A query that sees no key has weights of zero.
  heads.push_back(backward.decompose(
      is_standard ? "x => x" : "x => p = Softmax(x); Where(IsNaN(p), 0, p)", {forward[scores]}));

  ValueIds gradients = attention_gradients(backward, heads, forward[0], count);
  derive_mask(backward, mask, gradients[scores]);
  for (const Position i : {keys, values})
    gradients[i] = backward.sum(gradients[i], backward.output_gradient(i));
  heads.pop_back();
  backward.derive_through(first, heads, gradients, ~(1u << mask));
}

// com.microsoft's GroupQueryAttention.
namespace grouped {

using namespace fourlane::grouped;

// The row of the cache at which each sequence's new tokens `x` go, as [batch, 1]. A first prompt
// may be padded at its end. Later tokens end where the sequence does.
ValueId first_rows(Backward& backward, ValueId x) {
  return backward.decompose(
      "x last total => length = Shape(x, start=2, end=3);"
      "counts = Add(Reshape(Cast(last, to=int64), [-1,1]), [1]);"
      "Where(Equal(Reshape(Cast(total, to=int64), [1]), length), [0], Sub(counts, length))",
      {x, backward.input(last_positions), backward.input(total_length)});
}

// The rows of all the tokens, as [batch, length].
ValueId rows_of(Backward& backward, ValueId x) {
  return backward.decompose(
      "x first => Add(first, Range(int64(0), Gather(Shape(x), int64(2)), int64(1)))",
      {x, first_rows(backward, x)});
}

// The tables may be too narrow for a whole head, whose rest then stays as it is.
ValueId rotated(Backward& backward, ValueId x) {
  const ValueId positions =
      backward.input(position_ids) == no_value
          ? rows_of(backward, x)
          : backward.decompose(
                "x ids => Slice(Expand(ids, [1,1]), [0], Shape(x, start=2, end=3), [1])",
                {x, backward.input(position_ids)});
  const ValueId sizes = backward.decompose(
      "x cos => turned = Mul(Shape(cos, start=1), [2]);"
      "Concat(turned, Sub(Shape(x, start=3), turned), axis=0)",
      {x, backward.input(cos)});
  const ValueIds parts = backward.split(x, sizes, 3, 2);
  const ValueId turned = backward.decompose(
      backward.attributes().integer("rotary_interleaved") != 0
          ? "x ids cos sin => RotaryEmbedding(x, Gather(cos, ids), Gather(sin, ids), interleaved=1)"
          : "x ids cos sin => RotaryEmbedding(x, Gather(cos, ids), Gather(sin, ids))",
      {parts[0], positions, backward.input(cos), backward.input(sin)});
  return backward.decompose("x rest => Concat(x, rest, axis=3)", {turned, parts[1]});
}

// The queries, and the keys and the values as they go into the cache.
ValueIds new_heads(Backward& backward, ValueId count) {
  const Attributes& attributes = backward.attributes();
  const ValueId kv_count = count_of(backward, "kv_num_heads");
  ValueIds heads;
  if (backward.input(keys) == no_value) {
    const ValueId counts =
        backward.decompose("q kv => Concat(q, kv, kv, axis=0)", {count, kv_count});
    const ValueId all = split_heads(backward, backward.input(queries), queries,
                                    backward.decompose("x => ReduceSum(x)", {counts}));
    heads = backward.split(all, counts, 1, 3);
  }
  for (size_t i = heads.size(); i < 3; ++i)
    heads.push_back(split_heads(backward, backward.input(i), i, i == queries ? count : kv_count));
  for (const Position i : {queries, keys}) {
    if (const ValueId scale = backward.input(size_t{query_norm} + i); scale != no_value) {
      heads[i] = backward.apply(
          "fourlane.RmsNormalization",
          {heads[i], backward.builder().cast(scale, DataType::float32)},
          Attributes().set_real("epsilon", attributes.real("qk_norm_epsilon", 1e-6f)));
    }
    if (attributes.integer("do_rotary") != 0) heads[i] = rotated(backward, heads[i]);
  }
  return heads;
}

void derive(Backward& backward) {
  const size_t first = backward.node_count();
  const ValueId count = count_of(backward, "num_heads");
  const ValueIds fresh = new_heads(backward, count);
  const ValueIds forward = recompute(backward, "qk_output", 2);
  // A cache may have room for more tokens than there are.
  ValueIds heads = forward;
  heads[queries] = fresh[queries];
  for (const Position i : {keys, values}) {
    heads[i] = backward.decompose("x p => Slice(x, [0], Shape(p, start=3), [2])",
                                  {forward[i], forward[scores]});
  }
  ValueIds gradients = attention_gradients(backward, heads, forward[0], count);
  derive_mask(backward, attention_bias, gradients[scores]);
  // The gradients of all that goes into a softmax add up to zero.
  backward.derive(sinks, "g => Neg(ReduceSum(g, [0,2,3], keepdims=0))", {gradients[scores]});
  const ValueId rows = rows_of(backward, fresh[keys]);
  for (const Position i : {keys, values}) {
    const ValueId cache = backward.sum(
        backward.decompose("g x => Pad(g, Concat([0,0,0,0], Sub(Shape(x), Shape(g)), axis=0))",
                           {gradients[i], forward[i]}),
        backward.output_gradient(i));
    const size_t past = i == keys ? past_keys : past_values;
    backward.derive(
        past,
        "g past first => held = Range(int64(0), Gather(Shape(past), int64(2)), int64(1));"
        "Where(Unsqueeze(Less(held, first), [1,3]), Gather(g, held, axis=2), 0)",
        {cache, backward.input(past), first_rows(backward, fresh[keys])});
    gradients[i] = backward.decompose(
        "g x rows => GatherElements(g, Expand(Unsqueeze(rows, [1,3]), Shape(x)), axis=2)",
        {cache, fresh[i], rows});
  }
  backward.derive_through(first, fresh, gradients,
                          1 << queries | 1 << keys | 1 << values | 1 << query_norm | 1 << key_norm);
}

}  // namespace grouped

// The gradient of a rotation is the rotation back. These negate only the sines that they use, since
// a whole table has a row for every position that the model can reach.
void derive_rotary(Backward& backward) {
  backward.derive(0,
                  backward.input(3) == no_value
                      ? "RotaryEmbedding(dy, b, Neg(c), ...attributes)"
                      : "ids = Expand(d, [1,1]);"
                        "RotaryEmbedding(dy, Gather(b, ids), Neg(Gather(c, ids)), ...attributes)");
}

constexpr Rule rules[] = {
    {"Attention com.microsoft.MultiHeadAttention", derive_attention},
    {"com.microsoft.GroupQueryAttention", grouped::derive},
    {"RotaryEmbedding", derive_rotary},
    // A single position is that of the first token, and the others follow it.
    {"com.microsoft.RotaryEmbedding",
     {"steps = Range(int64(0), Gather(Shape(dy), int64(-2)), int64(1));"
      "ids = Add(Cast(b, to=int64), Where(Equal(Size(b), int64(1)), steps, int64(0)));"
      "rows = Reshape(ids, [-1]);"
      "tokens = Reshape(Range(int64(0), Size(ids), int64(1)), Shape(ids), allowzero=1);"
      "com.microsoft.RotaryEmbedding(dy, tokens, Gather(c, rows), Neg(Gather(d, rows)), "
      "...attributes)"}},
};

}  // namespace

std::span<const Rule> attention_rules() { return rules; }

}  // namespace fourlane::autodiff
