// LinearAttention, which keeps a state of fixed size from token to token, and no growing cache.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/attend.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Input : uint8_t { queries, keys, values, past_state, decays, betas };

// Each head keeps a matrix [key depth, value depth] that maps keys to values.
struct LinearAttention {
  // `heads` counts those of the keys, each of which serves `group` heads of the queries.
  size_t batch, length, heads, group, depth, value_depth;
  float scale;
  bool decays_by_row;
  // `decay` holds factors, and not their logarithms. It and `beta` may be null.
  HeadRows q, k, v, decay, beta, y;
  Address states, scratch;

  // out = vector^T state
  void read(const float* state, const float* vector, float* out) const {
    std::fill_n(out, value_depth, 0.0f);
    for (size_t row = 0; row < depth; ++row) {
      for (size_t i = 0; i < value_depth; ++i) out[i] += vector[row] * state[row * value_depth + i];
    }
  }

  void advance(const StepContext& context, size_t n, size_t head, size_t time) const {
    float* const state = context.at(states) + (n * heads + head) * depth * value_depth;
    if (const float* factors = decay.row(context, n, head, time)) {
      context.kernels.binary(
          Binary::multiply,
          {depth, value_depth, value_depth, decays_by_row ? 1u : 0u, value_depth, false, true},
          state, factors, state);
    }
    const float* const key = k.row(context, n, head, time);
    const float* value = v.row(context, n, head, time);
    if (const float* rate = beta.row(context, n, head, time)) {
      // The delta rule stores only what the state does not yet give for this key.
      float* const correction = context.at(scratch);
      read(state, key, correction);
      for (size_t i = 0; i < value_depth; ++i) correction[i] = *rate * (value[i] - correction[i]);
      value = correction;
    }
    for (size_t row = 0; row < depth; ++row) {
      for (size_t i = 0; i < value_depth; ++i) state[row * value_depth + i] += key[row] * value[i];
    }
    for (size_t query_head = head * group; query_head < (head + 1) * group; ++query_head) {
      float* const out = y.row(context, n, query_head, time);
      read(state, q.row(context, n, query_head, time), out);
      for (size_t i = 0; i < value_depth; ++i) out[i] *= scale;
    }
  }

  void operator()(const StepContext& context) const {
    for (size_t i = 0; i < batch * heads; ++i) {
      for (size_t time = 0; time < length; ++time) advance(context, i / heads, i % heads, time);
    }
  }
};

void infer_linear_attention(Inference& inference) {
  const Node& node = inference.node();
  enum Rule : uint8_t { gated_delta, delta, gated, linear };
  const size_t rule = node.attributes.choice("update_rule", "gated_delta delta gated linear");
  const bool needs_decay = rule == gated_delta || rule == gated;
  const bool needs_beta = rule == gated_delta || rule == delta;
  if ((node.input(decays) != no_value) != needs_decay ||
      (node.input(betas) != no_value) != needs_beta) {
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
  inference.set_rank(4, 1);
}

void plan_linear_attention(Planning& p) {
  const size_t query_heads = positive_attribute(p, "q_num_heads");
  const size_t kv_heads = positive_attribute(p, "kv_num_heads");
  const auto floats = [&](Input i) { return converted(p, p.input(i), DataType::float32); };
  check_input_rank(p, queries, "the query", 3);
  const Heads q = heads_of(floats(queries), query_heads, "the query");
  const Heads v = heads_of(floats(values), kv_heads, "the value");
  if (query_heads % kv_heads != 0)
    fail(ErrorCode::bad_attribute, "kv_num_heads must divide q_num_heads");
  const auto check_width = [&](Input i, const char* name, size_t width) {
    check_input_shape(p, i, name, {q.batch(), q.length(), width});
  };
  check_width(keys, "the key", kv_heads * q.depth());
  check_width(values, "the value", kv_heads * v.depth());
  const Shape shape{q.batch(), kv_heads, q.depth(), v.depth()};
  check_input_shape(p, past_state, "past_state", shape);
  const Operand state =
      expanded(p, p.input(past_state) ? floats(past_state) : zero(DataType::float32), shape);

  const bool decays_by_row = p.input(decays).shape[2] != kv_heads;
  HeadRows decay;
  if (p.input(decays)) {
    check_width(decays, "decay", decays_by_row ? kv_heads * q.depth() : kv_heads);
    const Operand factors = p.scratch(DataType::float32, p.input(decays).shape);
    emit_unary(p, kernels::Unary::exp, floats(decays), factors);
    decay = HeadRows(heads_of(factors, kv_heads, "decay"));
  }
  HeadRows beta;
  if (p.input(betas)) {
    check_width(betas, "beta", p.input(betas).shape[2] == 1 ? 1 : kv_heads);
    beta = HeadRows(
        heads_of(expanded(p, floats(betas), {q.batch(), q.length(), kv_heads}), kv_heads, "beta"));
  }
  const Operand y =
      p.scratch(DataType::float32,
                {q.batch(), q.length(), byte_size(DataType::uint8, {query_heads, v.depth()})});
  const float scale = p.attributes().real("scale", 0);
  const Heads k = heads_of(floats(keys), kv_heads, "the key");
  const Address scratch = p.scratch(DataType::float32, {v.depth()}).address;
  p.step(LinearAttention{.batch = q.batch(),
                         .length = q.length(),
                         .heads = kv_heads,
                         .group = query_heads / kv_heads,
                         .depth = q.depth(),
                         .value_depth = v.depth(),
                         .scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(q.depth())),
                         .decays_by_row = decays_by_row,
                         .q = HeadRows(q),
                         .k = HeadRows(k),
                         .v = HeadRows(v),
                         .decay = decay,
                         .beta = beta,
                         .y = HeadRows(heads_of(y, query_heads, "")),
                         .states = state.address,
                         .scratch = scratch});
  p.set_output(0, converted(p, y, p.input(queries).type));
  if (p.wants_output(1)) p.set_output(1, converted(p, state, p.output_type(1)));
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
};

}  // namespace

FOURLANE_FAMILY(linear_attention_operators, operators)

}  // namespace fourlane
