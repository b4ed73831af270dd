// Attention as one operator. The forward kernel keeps no scores, so they are computed again.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

enum Input : uint8_t { queries, keys, values };

// Hides the differences between ONNX's Attention and com.microsoft's MultiHeadAttention. The rule
// works on tensors of [batch, heads, length, depth].
class Heads {
 public:
  explicit Heads(Backward& backward)
      : backward_(backward), is_standard_(backward.node().is("Attention")) {}

  // Adds the node once more, with four outputs: its result, all keys, all values, and the scores at
  // the stage that ONNX calls qk_matmul_output_mode.
  ValueIds recompute(int64_t stage) const {
    Attributes attributes = backward_.attributes();
    if (is_standard_) attributes.set_integer("qk_matmul_output_mode", stage);
    return backward_.add_node(backward_.node().op->name, backward_.node().inputs, attributes, 4);
  }

  // Gives the heads an axis of their own, in an `x` that is laid out as input `i` is.
  ValueId split(ValueId x, Input i) const {
    if (!is_joined(i)) return x;
    return backward_.decompose(
        "x count => shape = Shape(Transpose(x, perm=[0,1,2]));"
        "depth = Div(Gather(shape, [2]), count);"
        "sizes = Concat(Gather(shape, [0,1]), count, depth, axis=0);"
        "Transpose(Reshape(x, sizes, allowzero=1), perm=[0,2,1,3])",
        {x, backward_.builder().integers({count(i)})});
  }

  // The inverse of split().
  ValueId joined(ValueId x, Input i) const {
    if (!is_joined(i)) return x;
    return backward_.decompose(
        "x like => Reshape(Transpose(x, perm=[0,2,1,3]), Shape(like), allowzero=1)",
        {x, backward_.input(i)});
  }

  // Whether input `i` is [batch, length, heads * depth]. Where its rank is not known, a count of
  // heads means that it is.
  bool is_joined(Input i) const { return backward_.rank(backward_.input(i)) != 4 && count(i) != 0; }

 private:
  int64_t count(Input i) const {
    return backward_.attributes().integer(!is_standard_  ? "num_heads"
                                          : i == queries ? "q_num_heads"
                                                         : "kv_num_heads");
  }

  Backward& backward_;
  bool is_standard_;
};

// `gradient` is that of all keys, or all values. Input `past` gets its part, and the part of the
// new ones is returned.
ValueId split_off_past(Backward& backward, ValueId gradient, size_t output, size_t past) {
  if (backward.output_gradient(output) != no_value)
    gradient = backward.apply("Add", {gradient, backward.output_gradient(output)}, {});
  if (backward.input(past) == no_value) return gradient;
  const ValueId past_length =
      backward.decompose("past => Gather(Shape(past), [2])", {backward.input(past)});
  backward.derive(past, "g past_length => Slice(g, [0], past_length, [2])",
                  {gradient, past_length});
  return backward.decompose("g past_length => Slice(g, past_length, [2147483647], [2])",
                            {gradient, past_length});
}

void derive_attention(Backward& backward) {
  const bool is_standard = backward.node().is("Attention");
  const size_t mask = is_standard ? 3 : 5;
  const size_t bias = is_standard ? SIZE_MAX : 3;
  const Heads heads(backward);
  const ValueIds forward = heads.recompute(3);
  const ValueId weights = is_standard ? forward[3] : backward.apply("Softmax", {forward[3]}, {});
  ValueId q = backward.input(queries);
  if (backward.input(bias) != no_value)
    q = backward.decompose("Add(a, Slice(d, [0], Shape(a, start=2)))");
  q = heads.split(q, queries);
  // In grouped-query attention, the heads of queries that share a head of keys are stacked as rows.
  const auto grouped = [&](ValueId x) {
    return backward.decompose(
        "x k => Reshape(x, Concat(Shape(k, end=2), [-1], Shape(x, start=3), axis=0))",
        {x, forward[keys]});
  };
  const auto transposed_product = [&](ValueId factors, ValueId rows) {
    return backward.decompose("factors rows => MatMul(Transpose(factors, perm=[0,1,3,2]), rows)",
                              {grouped(factors), grouped(rows)});
  };
  const ValueId dy =
      heads.split(backward.output_gradient(0) != no_value
                      ? backward.output_gradient(0)
                      : backward.decompose("zeros => Expand(0, Shape(zeros))", {forward[0]}),
                  queries);
  ValueId scores = backward.decompose(
      "p g v => each = Reshape(MatMul(g, Transpose(v, perm=[0,1,3,2])), Shape(p), allowzero=1);"
      "ai.fourlane.SoftmaxGrad(p, each, from_output=1)",
      {weights, grouped(dy), forward[values]});
  backward.derive(mask,
                  "g mask => last = Gather(Concat([1], Shape(mask), axis=0), [-1]);"
                  "reached = Slice(g, [0], Where(Equal(last, [1]), [2147483647], last), [-1]);"
                  "CastLike(SumLike(reached, mask), mask)",
                  {scores, backward.input(mask)});
  if (backward.attributes().real("softcap", 0) > 0) {
    scores = backward.decompose(
        "g capped => t = Div(capped, attribute(softcap, default=1)); Mul(Sub(1, Mul(t, t)), g)",
        {scores, heads.recompute(1)[3]});
  }
  const bool has_scale = backward.attributes().real("scale", 0) != 0 ||
                         (is_standard && backward.attributes().find("scale") != nullptr);
  scores = backward.decompose(has_scale ? "g q => Mul(g, attribute(scale, default=1))"
                                        : "g q => Div(g, Sqrt(CastLike(Shape(q, start=3), g)))",
                              {scores, q});

  const ValueId parts[] = {
      backward.decompose("g k q => Reshape(MatMul(g, k), Shape(q), allowzero=1)",
                         {grouped(scores), forward[keys], q}),
      split_off_past(backward, transposed_product(scores, q), keys, mask + 1),
      split_off_past(backward, transposed_product(weights, dy), values, mask + 2)};
  ValueIds sums;
  for (const Input i : {queries, keys, values}) {
    const ValueId gradient = heads.joined(parts[i], i);
    backward.add_gradient(i, gradient);
    if (backward.needs_gradient(bias) && heads.is_joined(i))
      sums.push_back(backward.decompose("g => ReduceSum(g, [0,1], keepdims=0)", {gradient}));
  }
  if (sums.size() == 3)
    backward.add_gradient(bias,
                          backward.apply("Concat", sums, Attributes().set_integer("axis", 0)));
}

constexpr Rule rules[] = {
    {"Attention com.microsoft.MultiHeadAttention", derive_attention},
    {"RotaryEmbedding", {"RotaryEmbedding(dy, b, Neg(c), d, ...attributes)"}},
    {"com.microsoft.RotaryEmbedding",
     {"com.microsoft.RotaryEmbedding(dy, b, c, Neg(d), ...attributes)"}},
};

}  // namespace

std::span<const Rule> attention_rules() { return rules; }

}  // namespace fourlane::autodiff
