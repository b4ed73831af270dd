// LinearAttention, which keeps a state of fixed size from token to token, and no growing cache.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/product.h"
#include "ops/sequence/attend.h"
#include "ops/sequence/state_window.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Input : uint8_t { queries, keys, values, past_state, decays, betas };

// onnxruntime's form lets the states outnumber the heads of the queries and of the keys, and
// ignores a decay or a beta that its rule does not use.
enum class Form : uint8_t { onnx, onnxruntime };

struct UpdateRule {
  bool is_gated, is_delta;
};

UpdateRule rule_of(const Attributes& attributes) {
  enum Rule : uint8_t { gated_delta, delta, gated, linear };
  const size_t rule = attributes.choice("update_rule", "gated_delta delta gated linear");
  return {rule == gated_delta || rule == gated, rule == gated_delta || rule == delta};
}

// Each head keeps a matrix [key depth, value depth] that maps keys to values.
struct LinearAttention {
  // `heads` counts the states, each of which gives `group` heads of the result.
  size_t batch, length, heads, group, depth, value_depth;
  // How many neighbouring heads of the result share a query, and how many states share a key.
  size_t query_sharers, key_sharers;
  float scale;
  bool decays_by_row;
  // `decay` holds factors, and not their logarithms. It and `beta` may be null.
  HeadRows q, k, v, decay, beta, y;
  // Each thread's scratch holds a value, and the same as a panel.
  Address states, scratch;
  size_t scratch_floats;
  // This many of the last tokens leave their states in the slots that end with `states`.
  size_t window;

  // out = vector^T state
  void read(const StepContext& context, const float* state, const float* vector, float* out) const {
    std::fill_n(out, value_depth, 0.0f);
    context.kernels.weigh_rows(depth, value_depth, vector, state, value_depth, out);
  }

  void advance(const StepContext& context, size_t n, size_t head, size_t time, float* own) const {
    float* const state = context.at(states) + (n * heads + head) * depth * value_depth;
    if (const float* factors = decay.row(context, n, head, time)) {
      context.kernels.binary(
          Binary::multiply,
          {depth, value_depth, value_depth, decays_by_row ? 1u : 0u, value_depth, false, true},
          state, factors, state);
    }
    const float* const key = k.row(context, n, head / key_sharers, time);
    const float* value = v.row(context, n, head, time);
    if (const float* rate = beta.row(context, n, head, time)) {
      // The delta rule stores only what the state does not yet give for this key.
      float* const correction = own;
      read(context, state, key, correction);
      for (size_t i = 0; i < value_depth; ++i) correction[i] = *rate * (value[i] - correction[i]);
      value = correction;
    }
    // state += key value^T, which is a matrix product of depth 1.
    float* const panels = own + value_depth;
    context.kernels.pack({1, value_depth, value_depth, 1}, value, panels);
    context.kernels.gemm({depth, value_depth, 1, 1, value_depth}, key, panels, nullptr, state,
                         state);
    for (size_t result = head * group; result < (head + 1) * group; ++result) {
      float* const out = y.row(context, n, result, time);
      read(context, state, q.row(context, n, result / query_sharers, time), out);
      for (size_t i = 0; i < value_depth; ++i) out[i] *= scale;
    }
    const size_t size = depth * value_depth;
    if (const size_t later = length - 1 - time; later > 0 && later < window)
      std::copy_n(state, size, state - later * batch * heads * size);
  }

  void operator()(const StepContext& context) const {
    const uint64_t cost = uint64_t{length} * depth * value_depth * (group + 3) / 2;
    context.split(batch * heads, cost, [&](size_t first, size_t last, size_t thread) {
      float* const own = context.at(scratch) + thread * scratch_floats;
      for (size_t i = first; i < last; ++i) {
        for (size_t time = 0; time < length; ++time)
          advance(context, i / heads, i % heads, time, own);
      }
    });
  }
};

void infer_linear_attention(Inference& inference) {
  const Node& node = inference.node();
  const UpdateRule rule = rule_of(node.attributes);
  const auto suits_rule = [&](Input i, bool is_used) {
    const bool is_given = node.input(i) != no_value;
    return is_given == is_used || (is_given && node.op->variant == variant_of(Form::onnxruntime));
  };
  if (!suits_rule(decays, rule.is_gated) || !suits_rule(betas, rule.is_delta)) {
    fail(ErrorCode::bad_model,
         "decay goes with the gated rules alone, and beta with the delta rules");
  }
  const DataType state =
      inference.input(node.input(past_state) != no_value ? past_state : queries).type;
  for (const ValueId id : node.inputs) {
    if (id != no_value) check_type(inference.value(id).type, types::float32 | types::halves);
  }
  inference.set_type(state, 1);
  inference.set_rank(3, 0);
  inference.set_rank(state_window_of(node.attributes) != 0 ? 5 : 4, 1);
}

void plan_linear_attention(Planning& p) {
  const size_t query_heads = positive_attribute(p, "q_num_heads");
  const size_t kv_heads = positive_attribute(p, "kv_num_heads");
  const auto floats = [&](Input i) { return converted(p, p.input(i), DataType::float32); };
  check_input_rank(p, queries, "the query", 3);
  const Heads q = heads_of(floats(queries), query_heads, "the query");
  const Heads v = heads_of(floats(values), kv_heads, "the value");
  const bool may_share = p.variant<Form>() == Form::onnxruntime;
  if (query_heads % kv_heads != 0 && (!may_share || kv_heads % query_heads != 0)) {
    fail(ErrorCode::bad_attribute, "kv_num_heads must divide q_num_heads{}",
         may_share ? ", or be a multiple of it" : "");
  }
  if (q.depth() == 0) fail(ErrorCode::bad_shape, "the query's heads are empty");
  const size_t result_heads = std::max(query_heads, kv_heads);
  const size_t key_heads = may_share ? p.input(keys).shape[2] / q.depth() : kv_heads;
  if (key_heads == 0 || kv_heads % key_heads != 0)
    fail(ErrorCode::bad_shape, "the key's {} heads must divide kv_num_heads", key_heads);
  const auto check_width = [&](Input i, const char* name, size_t width) {
    check_input_shape(p, i, name, {q.batch(), q.length(), width});
  };
  check_width(keys, "the key", key_heads * q.depth());
  check_width(values, "the value", kv_heads * v.depth());
  const Shape shape{q.batch(), kv_heads, q.depth(), v.depth()};
  const size_t window = state_window_of(p.attributes());
  const Operand present = p.scratch(DataType::float32, in_window(shape, window));
  if (window > 1) emit_broadcast(p, zero(DataType::float32), present);
  const Operand state = last_slot(present, window);
  check_input_shape(p, past_state, "past_state", present.shape);
  emit_broadcast(
      p, p.input(past_state) ? last_slot(floats(past_state), window) : zero(DataType::float32),
      state);

  const UpdateRule rule = rule_of(p.attributes());
  const bool decays_by_row = p.input(decays).shape[2] != kv_heads;
  HeadRows decay;
  if (rule.is_gated) {
    check_width(decays, "decay", decays_by_row ? kv_heads * q.depth() : kv_heads);
    const Operand factors = p.scratch(DataType::float32, p.input(decays).shape);
    emit_unary(p, kernels::Unary::exp, floats(decays), factors);
    decay = HeadRows(heads_of(factors, kv_heads, "decay"));
  }
  HeadRows beta;
  if (rule.is_delta) {
    check_width(betas, "beta", p.input(betas).shape[2] == 1 ? 1 : kv_heads);
    beta = HeadRows(
        heads_of(expanded(p, floats(betas), {q.batch(), q.length(), kv_heads}), kv_heads, "beta"));
  }
  const Operand y =
      p.scratch(DataType::float32,
                {q.batch(), q.length(), byte_size(DataType::uint8, {result_heads, v.depth()})});
  const float scale = p.attributes().real("scale", 0);
  const Heads k = heads_of(floats(keys), key_heads, "the key");
  // In whole cache lines, so that threads share none.
  const size_t scratch_floats = checked_size(
      static_cast<int64_t>((uint64_t{v.depth()} + packed_size(p, {1, v.depth()}) + 15) / 16 * 16));
  const Address scratch = p.scratch(DataType::float32, {p.threads(), scratch_floats}).address;
  p.step(LinearAttention{.batch = q.batch(),
                         .length = q.length(),
                         .heads = kv_heads,
                         .group = result_heads / kv_heads,
                         .depth = q.depth(),
                         .value_depth = v.depth(),
                         .query_sharers = result_heads / query_heads,
                         .key_sharers = kv_heads / key_heads,
                         .scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(q.depth())),
                         .decays_by_row = decays_by_row,
                         .q = HeadRows(q),
                         .k = HeadRows(k),
                         .v = HeadRows(v),
                         .decay = decay,
                         .beta = beta,
                         .y = HeadRows(heads_of(y, result_heads, "")),
                         .states = state.address,
                         .scratch = scratch,
                         .scratch_floats = scratch_floats,
                         .window = window});
  p.set_output(0, converted(p, y, p.input(queries).type));
  if (p.wants_output(1)) p.set_output(1, converted(p, present, p.output_type(1)));
}

// `chunk_size` is a hint that does not change the result.
constexpr Operator operators[] = {
    {.name = "LinearAttention",
     .inputs = "query:T key:T value:T past_state:any? decay:T? beta:T?",
     .outputs = "y:T? present_state:inferred?",
     .types = types::float32 | types::halves,
     .attributes =
         "chunk_size:int kv_num_heads:int! q_num_heads:int! scale:float update_rule:string",
     .infer = infer_linear_attention,
     .plan = plan_linear_attention},
    {.name = "com.microsoft.LinearAttention",
     .inputs = "query:T key:T value:T past_state:any? decay:T? beta:T?",
     .outputs = "y:T? present_state:inferred?",
     .types = types::float32 | types::halves,
     .attributes = "chunk_size:int kv_num_heads:int! q_num_heads:int! scale:float "
                   "state_window:int update_rule:string",
     .infer = infer_linear_attention,
     .plan = plan_linear_attention,
     .variant = variant_of(Form::onnxruntime)},
};

}  // namespace

FOURLANE_FAMILY(linear_attention_operators, operators)

}  // namespace fourlane
