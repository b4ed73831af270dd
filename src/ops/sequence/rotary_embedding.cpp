// RotaryEmbedding, as ONNX defines it and as onnxruntime does. Their inputs come in different
// orders.
#include "ops/sequence/rotary_embedding.h"

#include "ops/common/indices.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/attend.h"

namespace fourlane {
namespace {

void plan_onnx_rotary(Planning& p) {
  enum Input : uint8_t { data, cos, sin, position_ids };
  const Operand& given = p.input(data);
  const size_t count = given.rank() == 4 ? 0 : checked_size(p.attributes().integer("num_heads"));
  const Heads x = heads_of(given, count, "X");
  const size_t rotary_depth = checked_size(p.attributes().integer("rotary_embedding_dim"));
  const size_t pairs = (rotary_depth != 0 ? rotary_depth : x.depth()) / 2;
  const Operand& positions = p.input(position_ids);
  const auto angles = [&](Input i, const char* name) {
    check_input_rank(p, i, name, positions ? 2 : 3);
    Shape expected = p.input(i).shape;
    expected[expected.rank() - 1] = pairs;
    check_input_shape(p, i, name, expected);
    return positions ? looked_up(p, p.input(i), positions) : p.input(i);
  };
  const Operand cosines = angles(cos, "cos_cache");
  const Operand sines = angles(sin, "sin_cache");
  const bool is_interleaved = p.attributes().integer("interleaved") != 0;
  p.set_output(0, rotated(p, x, cosines, sines, is_interleaved, given.rank()).tensor);
}

void infer_microsoft_rotary(Inference& inference) {
  if (inference.attributes().integer("is_packed_batching") != 0)
    fail(ErrorCode::unsupported, "is_packed_batching");
  if (inference.attributes().real("scale", 1) != 1) fail(ErrorCode::unsupported, "a scale");
  same_rank(inference);
}

void plan_microsoft_rotary(Planning& p) {
  enum Input : uint8_t { data, position_ids, cos, sin };
  const Operand& given = p.input(data);
  check_input_rank(p, cos, "cos_cache", 2);
  check_input_shape(p, sin, "sin_cache", p.input(cos).shape);
  const size_t cached_pairs = p.input(cos).shape[1];
  const size_t rotary_depth = checked_size(p.attributes().integer("rotary_embedding_dim"));
  // Without a count of heads, the width of the caches tells the depth of a head.
  size_t count = given.rank() == 4 ? 0 : checked_size(p.attributes().integer("num_heads"));
  if (count == 0 && given.rank() == 3 && cached_pairs > 0)
    count = given.shape[2] / (2 * cached_pairs);
  const Heads x = heads_of(given, count, "the input");
  const size_t pairs = (rotary_depth != 0 ? rotary_depth : x.depth()) / 2;
  if (pairs > cached_pairs)
    fail(ErrorCode::bad_shape, "the caches must have {} columns, but have {}", pairs, cached_pairs);
  // A single position is that of the first token, and the others follow it.
  Operand positions = converted(p, p.input(position_ids), DataType::int64);
  if (positions.rank() < 2 && positions.elements() == 1)
    positions = token_positions(p, positions, x.length());
  const auto angles = [&](Input i) {
    return sliced(p, looked_up(p, p.input(i), positions), positions.rank(), 0, pairs);
  };
  const Operand cosines = angles(cos);
  const Operand sines = angles(sin);
  const bool is_interleaved = p.attributes().integer("interleaved") != 0;
  p.set_output(0, rotated(p, x, cosines, sines, is_interleaved, given.rank()).tensor);
}

constexpr Operator operators[] = {
    {.name = "RotaryEmbedding",
     .engine = Engine::lite,
     .inputs = "x:T cos_cache:T sin_cache:T position_ids:index?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "interleaved:int num_heads:int rotary_embedding_dim:int",
     .infer = same_rank,
     .plan = plan_onnx_rotary},
    {.name = "com.microsoft.RotaryEmbedding",
     .engine = Engine::lite,
     .inputs = "x:T position_ids:index cos_cache:T sin_cache:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "interleaved:int is_packed_batching:int num_heads:int rotary_embedding_dim:int "
                   "scale:float",
     .infer = infer_microsoft_rotary,
     .plan = plan_microsoft_rotary},
};

}  // namespace

Operand token_positions(Planning& p, const Operand& starts, size_t length) {
  const Operand counting = expanded(p, zero(DataType::uint32), {length});
  emit_offsets(p, counting.address, 0, counting.shape, {1});
  return combined(p, kernels::Binary::add, starts, converted(p, counting, DataType::int64));
}

FOURLANE_FAMILY(rotary_embedding_operators, operators)

}  // namespace fourlane
