// Attention and rotary embeddings, as ONNX defines them.
#include <limits>

#include "ops/attend.h"
#include "ops/copy.h"
#include "ops/indices.h"
#include "ops/wide.h"

namespace fourlane {
namespace {

constexpr float hidden = -std::numeric_limits<float>::infinity();

enum Input : uint8_t { queries, keys, values, mask, past_keys, past_values, key_counts };

void infer_attention(Inference& inference) {
  const Node& node = inference.node();
  const int64_t stage = node.attributes.integer("qk_matmul_output_mode");
  if (stage < 0 || stage > static_cast<int64_t>(Stage::weights))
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
  attention.keys = after_past(p, p.input(past_keys), heads(keys, "kv_num_heads", "K"), 1);
  attention.values = after_past(p, p.input(past_values), heads(values, "kv_num_heads", "V"), 2);
  // Here a scale of 0 means 0.
  attention.scale = attributes.real("scale", 0);
  if (attributes.real("scale", 1) == 0) attention.scale = std::numeric_limits<float>::denorm_min();
  attention.cap = attributes.real("softcap", 0);
  attention.bias = bias_of(p, attention.keys.length());
  check_input_shape(p, key_counts, "nonpad_kv_seqlen", {attention.queries.batch()});
  attention.key_counts = p.input(key_counts);
  attention.is_causal = attributes.integer("is_causal") != 0;
  attention.follows_key_counts = p.input(key_counts) && !p.input(past_keys);
  attention.past = p.input(past_keys).shape[2];
  attention.scores_output = 3;
  attention.scores_stage = static_cast<Stage>(attributes.integer("qk_matmul_output_mode"));
  p.set_output(0, attended(p, attention, p.input(queries).rank()));
}

void plan_rotary(Planning& p) {
  const Heads x =
      heads_of(p.input(0),
               p.input(0).rank() == 4 ? 0 : checked_size(p.attributes().integer("num_heads")), "X");
  const size_t turned = checked_size(p.attributes().integer("rotary_embedding_dim"));
  const size_t pairs = (turned != 0 ? turned : x.depth()) / 2;
  const Operand& positions = p.input(3);
  const auto angles = [&](size_t i, const char* name) {
    check_input_rank(p, i, name, positions ? 2 : 3);
    Shape expected = p.input(i).shape;
    expected[expected.rank() - 1] = pairs;
    check_input_shape(p, i, name, expected);
    return positions ? looked_up(p, p.input(i), positions) : p.input(i);
  };
  const Operand cos = angles(1, "cos_cache");
  p.set_output(0, rotated(p, x, cos, angles(2, "sin_cache"),
                          p.attributes().integer("interleaved") != 0, p.input(0).rank())
                      .tensor);
}

// The softmax is always in float32, whatever `softmax_precision` allows.
constexpr Operator operators[] = {
    {"Attention", "TTTattl", "tttt", types::float32,
     "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f "
     "softmax_precision:i",
     infer_attention, plan_attention},
    {"RotaryEmbedding", "TTTi", "T", types::float32,
     "interleaved:i num_heads:i rotary_embedding_dim:i", same_rank, plan_rotary},
};

}  // namespace

std::span<const Operator> attention_operators() { return operators; }

}  // namespace fourlane
