// Layers that carry a state of fixed size from token to token.
#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/attend.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Input : uint8_t { queries, keys, values, past_state, decays, rates };

// Each head keeps a matrix [key depth, value depth] that maps keys to values.
struct LinearAttention {
  size_t batch, length, heads, group, depth, value_depth;
  float scale;
  bool decays_by_row;
  HeadRows q, k, v, decay, rate, y;
  Address states, change;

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
    if (const float* share = rate.row(context, n, head, time)) {
      float* const correction = context.at(change);
      read(state, key, correction);
      for (size_t i = 0; i < value_depth; ++i) correction[i] = *share * (value[i] - correction[i]);
      value = correction;
    }
    for (size_t row = 0; row < depth; ++row) {
      for (size_t i = 0; i < value_depth; ++i) state[row * value_depth + i] += key[row] * value[i];
    }
    for (size_t reader = head * group; reader < (head + 1) * group; ++reader) {
      float* const out = y.row(context, n, reader, time);
      read(state, q.row(context, n, reader, time), out);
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
  // Listed so that one bit says "gated" and the other "delta".
  const size_t rule = node.attributes.choice("update_rule", "gated_delta delta gated linear");
  if ((node.input(decays) != no_value) != (rule % 2 == 0) ||
      (node.input(rates) != no_value) != (rule < 2)) {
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
  const size_t readers = positive_attribute(p, "q_num_heads");
  const size_t count = positive_attribute(p, "kv_num_heads");
  const auto floats = [&](Input i) { return converted(p, p.input(i), DataType::float32); };
  check_input_rank(p, queries, "the query", 3);
  const Heads q = heads_of(floats(queries), readers, "the query");
  const Heads v = heads_of(floats(values), count, "the value");
  if (readers % count != 0) fail(ErrorCode::bad_attribute, "kv_num_heads must divide q_num_heads");
  const auto check_width = [&](Input i, const char* name, size_t width) {
    check_input_shape(p, i, name, {q.batch(), q.length(), width});
  };
  check_width(keys, "the key", count * q.depth());
  check_width(values, "the value", count * v.depth());
  const Shape shape{q.batch(), count, q.depth(), v.depth()};
  check_input_shape(p, past_state, "past_state", shape);
  const Operand state =
      expanded(p, p.input(past_state) ? floats(past_state) : zero(DataType::float32), shape);

  const bool decays_by_row = p.input(decays).shape[2] != count;
  HeadRows decay;
  if (p.input(decays)) {
    check_width(decays, "decay", decays_by_row ? count * q.depth() : count);
    const Operand factors = p.scratch(DataType::float32, p.input(decays).shape);
    emit_unary(p, kernels::Unary::exp, floats(decays), factors);
    decay = HeadRows(heads_of(factors, count, "decay"));
  }
  HeadRows rate;
  if (p.input(rates)) {
    check_width(rates, "beta", p.input(rates).shape[2] == 1 ? 1 : count);
    rate = HeadRows(
        heads_of(expanded(p, floats(rates), {q.batch(), q.length(), count}), count, "beta"));
  }
  const Operand y = p.scratch(
      DataType::float32, {q.batch(), q.length(), byte_size(DataType::uint8, {readers, v.depth()})});
  const float scale = p.attributes().real("scale", 0);
  p.step(LinearAttention{q.batch(), q.length(), count, readers / count, q.depth(), v.depth(),
                         scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(q.depth())),
                         decays_by_row, HeadRows(q),
                         HeadRows(heads_of(floats(keys), count, "the key")), HeadRows(v), decay,
                         rate, HeadRows(heads_of(y, readers, "")), state.address,
                         p.scratch(DataType::float32, {v.depth()}).address});
  p.set_output(0, converted(p, y, p.input(queries).type));
  if (p.wants_output(1)) p.set_output(1, converted(p, state, p.output_type(1)));
}

bool has_swish(const Attributes& attributes) {
  return attributes.choice("activation", "none silu swish") != 0;
}

void infer_causal_conv(Inference& inference) {
  has_swish(inference.attributes());
  inference.set_rank(3, 0);
  inference.set_rank(3, 1);
}

void plan_causal_conv(Planning& p) {
  enum ConvInput : uint8_t { data, weights, bias, past };
  check_input_rank(p, data, "the input", 3);
  const Operand& x = p.input(data);
  const size_t channels = x.shape[1];
  const size_t length = x.shape[2];
  const size_t taps = std::max<size_t>(p.input(weights).shape[2], 1);
  const Shape state{x.shape[0], channels, taps - 1};
  check_input_shape(p, weights, "the weights", {channels, 1, taps});
  check_input_shape(p, bias, "the bias", {channels});
  check_input_shape(p, past, "past_state", state);
  const Operand whole = concatenated(
      p, std::array{p.input(past) ? p.input(past) : expanded(p, zero(x.type), state), x}, 2);
  const Operand y =
      expanded(p, p.input(bias) ? along_axis(p.input(bias), 1, 3) : zero(x.type), x.shape);
  p.step([=, rows = x.shape[0] * channels, in = whole.address, filters = p.input(weights).address,
          out = y.address](const StepContext& context) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t tap = 0; tap < taps; ++tap) {
        const float weight = context.at(filters)[row % channels * taps + tap];
        const float* const from = context.at(in) + row * (length + taps - 1) + tap;
        for (size_t i = 0; i < length; ++i) context.at(out)[row * length + i] += weight * from[i];
      }
    }
  });
  if (has_swish(p.attributes())) {
    const Operand gate = p.scratch(y.type, y.shape);
    emit_unary(p, kernels::Unary::sigmoid, y, gate);
    emit_binary(p, Binary::multiply, y, gate, y);
  }
  p.set_output(0, y);
  p.set_output(1, sliced(p, whole, 2, length, taps - 1));
}

// `chunk_size` is a hint that does not change the result.
constexpr Operator operators[] = {
    {.name = "LinearAttention",
     .inputs = "query:T key:T value:T past_state:any? decays:T? rates:T?",
     .outputs = "y:T? present_state:inferred?",
     .types = types::float32 | types::halves,
     .attributes =
         "chunk_size:int kv_num_heads:int! q_num_heads:int! scale:float update_rule:string",
     .infer = infer_linear_attention,
     .plan = plan_linear_attention},
    {.name = "CausalConvWithState",
     .inputs = "x:T weights:T bias:T? past_state:T?",
     .outputs = "y:T? present_state:T?",
     .types = types::float32,
     .attributes = "activation:string",
     .infer = infer_causal_conv,
     .plan = plan_causal_conv},
};

}  // namespace

std::span<const Operator> state_space_operators() { return operators; }

}  // namespace fourlane
