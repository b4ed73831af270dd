// ONNX's Attention, and the attention that a rewrite finds decomposed into MatMul and Softmax
// nodes.
#include <algorithm>
#include <limits>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/sequence/attend.h"

namespace fourlane {
namespace {

constexpr float hidden = -std::numeric_limits<float>::infinity();

enum Input : uint8_t { queries, keys, values, mask, past_keys, past_values, key_counts };
enum Output : uint8_t { result, present_keys, present_values, scores_output };

void infer_attention(Inference& inference) {
  const Node& node = inference.node();
  const int64_t stage = node.attributes.integer("qk_matmul_output_mode");
  if (stage < 0 || stage > static_cast<int64_t>(Attention::Scores::weights))
    fail(ErrorCode::unsupported, "qk_matmul_output_mode {}", stage);
  if ((node.input(past_keys) == no_value) != (node.input(past_values) == no_value)) {
    fail(ErrorCode::bad_model, "past_key and past_value must be given together");
  }
  for (size_t i = 0; i < 4; ++i) inference.set_rank(i == 0 ? inference.input(queries).rank : 4, i);
}

// Keys that a short mask does not reach are hidden. A last axis of 1 broadcasts instead.
Operand bias_of(Planning& p, size_t key_count) {
  const Operand& given = p.input(mask);
  if (!given) return {};
  const Operand bias = given.type == DataType::boolean ? mask_as_bias(p, given, hidden)
                                                       : converted(p, given, DataType::float32);
  if (bias.rank() == 0 || bias.shape.back() == 1 || bias.shape.back() >= key_count) return bias;
  Shape before = bias.shape;
  for (size_t axis = 0; axis < bias.rank(); ++axis) before[axis] = 0;
  Shape after = before;
  after[bias.rank() - 1] = key_count - bias.shape.back();
  return padded(p, bias, before, after, scalar(p, hidden, bias.type));
}

void plan_attention(Planning& p) {
  const Attributes& attributes = p.attributes();
  const auto heads = [&](Input i, const char* count, const char* name) {
    return heads_of(p.input(i), checked_size(attributes.integer(count)), name);
  };
  Attention attention;
  attention.queries = heads(queries, "q_num_heads", "Q");
  attention.keys = after_past(p, past_keys, heads(keys, "kv_num_heads", "K"), present_keys);
  attention.values = after_past(p, past_values, heads(values, "kv_num_heads", "V"), present_values);
  // In `attention` a scale of 0 means the default, so a file's 0 becomes the least positive float.
  attention.scale = attributes.real("scale", 0);
  if (attributes.real("scale", 1) == 0) attention.scale = std::numeric_limits<float>::denorm_min();
  attention.cap = attributes.real("softcap", 0);
  attention.bias = bias_of(p, attention.keys.length());
  check_input_shape(p, key_counts, "nonpad_kv_seqlen", {attention.queries.batch()});
  attention.key_counts = p.input(key_counts);
  attention.is_causal = attributes.integer("is_causal") != 0;
  attention.follows_key_counts = p.input(key_counts) && !p.input(past_keys);
  attention.past = p.input(past_keys).shape[2];
  show_scores(p, attention, scores_output,
              static_cast<Attention::Scores>(attributes.integer("qk_matmul_output_mode")));
  p.set_output(result, attended(p, attention, p.input(queries).rank()));
}

// The view with four axes, of which any new ones come first and have size 1.
Heads as_heads(View view) {
  for (; view.shape.rank() < 4; view.shape = with_axis(view.shape, 0, 1)) {
    std::copy_backward(view.strides.begin(), view.strides.begin() + 3, view.strides.begin() + 4);
  }
  return {view};
}

// A model with fewer key heads than query heads repeats each one with an Unsqueeze, an Expand and a
// Reshape. The rewrite leaves those out, and passes on the shapes that the last two were given.
// Returns how often they repeat each head of input `i`, or 0 if they do anything else.
size_t repeats_of(Planning& p, Input i, const Shape& order) {
  constexpr size_t key_expansion = 4;
  constexpr size_t value_expansion = 6;
  const size_t first = i == keys ? key_expansion : value_expansion;
  if (!p.input(first)) return 1;
  const Shape& x = p.input(i).shape;
  const Integers expanded = p.integers(first);
  const Integers reshaped = p.integers(first + 1);
  if (x.rank() != 4 || order[1] != 1 || expanded.size() != 5 || reshaped.size() != 4 ||
      expanded[2] < 1 || expanded[2] > int64_t{max_elements} ||
      std::count(reshaped.begin(), reshaped.end(), -1) > 1)
    return 0;
  for (size_t axis = 0; axis < 4; ++axis) {
    const auto size = static_cast<int64_t>(x[axis]);
    const int64_t given = expanded[axis < 2 ? axis : axis + 1];
    if ((given != size && given != 1) ||
        (reshaped[axis] != -1 && reshaped[axis] != (axis == 1 ? size * expanded[2] : size)))
      return 0;
  }
  return static_cast<size_t>(expanded[2]);
}

// The rewrite may also leave out a Reshape before the keys' Transpose and another after it. Returns
// whether those only join the batch and the heads, and split them again.
bool reshapes_only_heads(Planning& p) {
  constexpr size_t joined_shape = 8;
  if (!p.input(joined_shape)) return true;
  const auto size = [&](size_t axis) { return static_cast<int64_t>(p.input(keys).shape[axis]); };
  Integers joined = p.integers(joined_shape);
  if (!joined.empty() && joined[0] == size(0) * size(1)) joined[0] = -1;
  return joined == Integers{-1, size(2), size(3)} &&
         p.integers(joined_shape + 1) == Integers{size(0), size(1), size(3), size(2)};
}

// softmax(scale Q K + bias) V, where each of Q, K, V and the result may be transposed. The subgraph
// holds the nodes that this replaced. They are planned instead for shapes that the kernel does not
// take, and for wrong shapes, which they then report.
void plan_decomposed(Planning& p) {
  const size_t rank = p.input(queries).rank();
  Heads heads[3];
  uint64_t repeats[3] = {1};
  for (size_t i = 0; i < 3; ++i) {
    static constexpr const char* orders[] = {"q_order", "k_order", "v_order"};
    const size_t listed = p.attributes().integers(orders[i]).size();
    if (rank < 2 || rank > 4 || p.input(i).rank() != rank || (listed != 0 && listed != rank) ||
        p.input(i).elements() == 0)
      return p.inline_subgraph(0);
    const Shape order = order_in(p, orders[i], rank);
    heads[i] = as_heads(permuted(p.input(i), order));
    if (i != queries) repeats[i] = repeats_of(p, static_cast<Input>(i), order);
  }
  auto& [q, k, v] = heads;
  std::swap(k.shape[2], k.shape[3]);
  std::swap(k.strides[2], k.strides[3]);
  const Shape& bias = p.input(mask).shape;
  const Shape scores{q.batch(), q.count(), q.length(), k.length()};
  const size_t listed = p.attributes().integers("y_order").size();
  bool fits = reshapes_only_heads(p) && q.strides[3] == 1 && k.batch() == q.batch() &&
              repeats[keys] == repeats[values] &&
              (k.count() * repeats[keys] == q.count() || k.count() * repeats[keys] == 1) &&
              k.depth() == q.depth() && v.shape.part(0, 3) == k.shape.part(0, 3) &&
              bias.rank() <= rank && (listed == 0 || listed == rank);
  for (size_t axis = 0; fits && axis < bias.rank(); ++axis)
    fits = bias[axis] == 1 || bias[axis] == scores[4 - bias.rank() + axis];
  if (!fits) return p.inline_subgraph(0);

  const Shape natural = Shape{q.batch(), q.count(), q.length(), v.depth()}.part(4 - rank, 4);
  const Shape order = order_in(p, "y_order", rank);
  Shape shape = natural;
  Shape inverse_order = order;
  for (size_t axis = 0; axis < rank; ++axis) {
    shape[axis] = natural[order[axis]];
    inverse_order[order[axis]] = axis;
  }
  Attention attention{
      .queries = q, .keys = k, .values = v, .scale = p.attributes().real("scale", 1)};
  attention.bias = p.input(mask);
  attention.empty_rows = p.attributes().integer("replaces_nan") != 0
                             ? Attention::EmptyRows::zero_for_nan
                             : Attention::EmptyRows::not_a_number;
  const Operand y = p.output(0, shape);
  attention.y = as_heads(permuted(y, inverse_order));
  emit_attention(p, attention);
}

// The softmax is always in float32, whatever `softmax_precision` allows.
constexpr Operator operators[] = {
    {.name = "Attention",
     .engine = Engine::lite,
     .inputs =
         "query:T key:T value:T attn_mask:any? past_key:T? past_value:T? nonpad_kv_seqlen:int64?",
     .outputs = "y:T? present_key:T? present_value:T? qk_matmul_output:T?",
     .types = types::float32,
     .attributes = "is_causal:int kv_num_heads:int q_num_heads:int qk_matmul_output_mode:int "
                   "scale:float softcap:float softmax_precision:int",
     .infer = infer_attention,
     .plan = plan_attention,
     .primitive = Primitive::attention,
     .cache_inputs = {past_keys, past_values}},
    {.name = "fourlane.Attention",
     .engine = Engine::lite,
     .inputs = "query:T key:T value:T bias:T? key_expansion:index? key_shape:index? "
               "value_expansion:index? value_shape:index? joined_shape:index? split_shape:index?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes =
         "k_order:ints q_order:ints replaces_nan:int scale:float v_order:ints y_order:ints",
     .plan = plan_decomposed,
     .primitive = Primitive::attention,
     .cache_inputs = {keys, values}},
};

}  // namespace

FOURLANE_FAMILY(attention_operators, operators)

}  // namespace fourlane
