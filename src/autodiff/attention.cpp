// Attention as one operator. The forward kernel keeps no scores, so they are computed again.
#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

enum Input : uint8_t { queries, keys, values };

// What both operators come down to. Tensors here are [batch, heads, length, depth].
class Heads {
 public:
  explicit Heads(Backward& b) : b_(b), is_standard_(b.node().is("Attention")) {}

  // The node once more: its result, all keys, all values, and the scores at a stage.
  ValueIds again(int64_t stage) const {
    Attributes attributes = b_.attributes();
    if (is_standard_) attributes.set_integer("qk_matmul_output_mode", stage);
    return b_.add(b_.node().op->name, b_.node().inputs, attributes, 4);
  }

  // `x` is laid out as input `i`. Where the rank is not known, a count of heads means that it is 3.
  ValueId split(ValueId x, Input i) const {
    if (!is_joined(i)) return x;
    return b_.decompose(
        "x count => shape = Shape(Transpose(x, perm=[0,1,2])); depth = Div(Gather(shape, [2]), "
        "count);"
        "sizes = Concat(Gather(shape, [0,1]), count, depth, axis=0);"
        "Transpose(Reshape(x, sizes, allowzero=1), perm=[0,2,1,3])",
        {x, b_.builder().integers({count(i)})});
  }

  ValueId joined(ValueId x, Input i) const {
    if (!is_joined(i)) return x;
    return b_.decompose("x like => Reshape(Transpose(x, perm=[0,2,1,3]), Shape(like), allowzero=1)",
                        {x, b_.input(i)});
  }

  bool is_joined(Input i) const { return b_.rank(b_.input(i)) != 4 && count(i) != 0; }

 private:
  int64_t count(Input i) const {
    return b_.attributes().integer(!is_standard_  ? "num_heads"
                                   : i == queries ? "q_num_heads"
                                                  : "kv_num_heads");
  }

  Backward& b_;
  bool is_standard_;
};

// Parts the gradient of all keys or values into those of the past and of the fresh ones.
ValueId fresh_part(Backward& b, ValueId gradient, size_t output, size_t past) {
  if (b.take(output) != no_value) gradient = b.apply("Add", {gradient, b.take(output)}, {});
  if (b.input(past) == no_value) return gradient;
  const ValueId held = b.decompose("past => Gather(Shape(past), [2])", {b.input(past)});
  b.derive(past, "g held => Slice(g, [0], held, [2])", {gradient, held});
  return b.decompose("g held => Slice(g, held, [2147483647], [2])", {gradient, held});
}

void derive_attention(Backward& b) {
  const bool is_standard = b.node().is("Attention");
  const size_t mask = is_standard ? 3 : 5;
  const size_t bias = is_standard ? SIZE_MAX : 3;
  const Heads heads(b);
  const ValueIds all = heads.again(3);
  const ValueId weights = is_standard ? all[3] : b.apply("Softmax", {all[3]}, {});
  ValueId q = b.input(queries);
  if (b.input(bias) != no_value) q = b.decompose("Add(a, Slice(d, [0], Shape(a, start=2)))");
  q = heads.split(q, queries);
  // The queries that share a head of keys become more rows of it.
  const auto grouped = [&](ValueId x) {
    return b.decompose(
        "x k => Reshape(x, Concat(Shape(k, end=2), [-1], Shape(x, start=3), axis=0))",
        {x, all[keys]});
  };
  const auto times_rows = [&](ValueId factors, ValueId rows) {
    return b.decompose("factors rows => MatMul(Transpose(factors, perm=[0,1,3,2]), rows)",
                       {grouped(factors), grouped(rows)});
  };
  const ValueId dy = heads.split(
      b.take(0) != no_value ? b.take(0) : b.decompose("zeros => Expand(0, Shape(zeros))", {all[0]}),
      queries);
  ValueId scores = b.decompose(
      "p g v => each = Reshape(MatMul(g, Transpose(v, perm=[0,1,3,2])), Shape(p), allowzero=1);"
      "ai.fourlane.SoftmaxGrad(p, each, from_output=1)",
      {weights, grouped(dy), all[values]});
  b.derive(mask,
           "g mask => last = Gather(Concat([1], Shape(mask), axis=0), [-1]);"
           "reached = Slice(g, [0], Where(Equal(last, [1]), [2147483647], last), [-1]);"
           "CastLike(SumLike(reached, mask), mask)",
           {scores, b.input(mask)});
  if (b.attributes().real("softcap", 0) != 0) {
    scores = b.decompose("g capped => t = Div(capped, @softcap(1)); Mul(Sub(1, Mul(t, t)), g)",
                         {scores, heads.again(1)[3]});
  }
  const bool has_scale = b.attributes().real("scale", 0) != 0 ||
                         (is_standard && b.attributes().find("scale") != nullptr);
  scores = b.decompose(has_scale ? "g q => Mul(g, @scale(1))"
                                 : "g q => Div(g, Sqrt(CastLike(Shape(q, start=3), g)))",
                       {scores, q});

  const ValueId parts[] = {b.decompose("g k q => Reshape(MatMul(g, k), Shape(q), allowzero=1)",
                                       {grouped(scores), all[keys], q}),
                           fresh_part(b, times_rows(scores, q), keys, mask + 1),
                           fresh_part(b, times_rows(weights, dy), values, mask + 2)};
  ValueIds sums;
  for (const Input i : {queries, keys, values}) {
    const ValueId gradient = heads.joined(parts[i], i);
    b.give(i, gradient);
    if (b.wants(bias) && heads.is_joined(i))
      sums.push_back(b.decompose("g => ReduceSum(g, [0,1], keepdims=0)", {gradient}));
  }
  if (sums.size() == 3) b.give(bias, b.apply("Concat", sums, Attributes().set_integer("axis", 0)));
}

constexpr Rule rules[] = {
    {"Attention com.microsoft.MultiHeadAttention", nullptr, derive_attention},
    {"RotaryEmbedding", "RotaryEmbedding(dy, b, Neg(c), d, ...)"},
    {"com.microsoft.RotaryEmbedding", "com.microsoft.RotaryEmbedding(dy, b, c, Neg(d), ...)"},
};

}  // namespace

std::span<const Rule> attention_rules() { return rules; }

}  // namespace fourlane::autodiff
