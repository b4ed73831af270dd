// RotaryEmbedding, as ONNX defines it and as onnxruntime does. Their inputs come in different
// orders.
#include "ops/sequence/rotary_embedding.h"

#include <algorithm>

#include "ops/common/indices.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/attend.h"

namespace fourlane {
namespace {

void emit(Planning& p, const descriptor::Rotary& rotary) {
  if (p.offload(rotary)) return;
  const Shape shape = rotary.x.shape;
  const HeadRows in(rotary.x);
  const HeadRows out(rotary.y);
  const size_t pairs = rotary.pairs;
  const size_t columns = rotary.cos.shape.back();
  const size_t batch_stride = rotary.is_batched ? shape[2] : 0;
  const size_t step = rotary.is_interleaved ? 2 : 1;
  const size_t apart = rotary.is_interleaved ? 1 : pairs;
  const Address cosines = rotary.cos.address;
  const Address sines = rotary.sin.address;
  const Address positions = rotary.positions.address;
  p.step([=](const StepContext& context) {
    const auto* const rows = context.at<int64_t>(positions);
    for (size_t line = 0; line < shape.elements(0, 3); ++line) {
      const size_t n = line / shape[2] / shape[1];
      const size_t head = line / shape[2] % shape[1];
      const size_t i = line % shape[2];
      const float* const from = in.row(context, n, head, i);
      float* const to = out.row(context, n, head, i);
      const size_t token = n * batch_stride + i;
      const size_t at = (rows != nullptr ? static_cast<size_t>(rows[token]) : token) * columns;
      const float* const c = context.at(cosines) + at;
      const float* const s = context.at(sines) + at;
      for (size_t pair = 0, first = 0; pair < pairs; ++pair, first += step) {
        const float x = from[first];
        const float y = from[first + apart];
        to[first] = c[pair] * x - s[pair] * y;
        to[first + apart] = s[pair] * x + c[pair] * y;
      }
      std::copy(from + 2 * pairs, from + shape[3], to + 2 * pairs);
    }
  });
}

void plan_onnx_rotary(Planning& p) {
  enum Input : uint8_t { data, cos, sin, position_ids };
  const Operand& given = p.input(data);
  const size_t count = given.rank() == 4 ? 0 : checked_size(p.attributes().integer("num_heads"));
  const Heads x = heads_of(given, count, "X");
  const size_t rotary_depth = checked_size(p.attributes().integer("rotary_embedding_dim"));
  const size_t pairs = (rotary_depth != 0 ? rotary_depth : x.depth()) / 2;
  const Operand& positions = p.input(position_ids);
  for (const Input i : {cos, sin}) {
    const char* const name = i == cos ? "cos_cache" : "sin_cache";
    check_input_rank(p, i, name, positions ? 2 : 3);
    Shape expected = p.input(i).shape;
    expected[expected.rank() - 1] = pairs;
    check_input_shape(p, i, name, expected);
  }
  const Angles angles{p.input(cos), p.input(sin), positions, pairs,
                      p.attributes().integer("interleaved") != 0};
  p.set_output(0, rotated(p, x, angles, given.rank()).tensor);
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
  const Angles angles{p.input(cos), p.input(sin), positions, pairs,
                      p.attributes().integer("interleaved") != 0};
  p.set_output(0, rotated(p, x, angles, given.rank()).tensor);
}

// As in onnxruntime, neither `scale` nor `is_packed_batching` changes the result.
constexpr Operator operators[] = {
    {.name = "RotaryEmbedding",
     .engine = Engine::lite,
     .inputs = "x:T cos_cache:T sin_cache:T position_ids:index?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "interleaved:int num_heads:int rotary_embedding_dim:int",
     .infer = same_rank,
     .plan = plan_onnx_rotary,
     .primitive = Primitive::rotary},
    {.name = "com.microsoft.RotaryEmbedding",
     .engine = Engine::lite,
     .inputs = "x:T position_ids:index cos_cache:T sin_cache:T",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "interleaved:int is_packed_batching:int num_heads:int rotary_embedding_dim:int "
                   "scale:float",
     .infer = same_rank,
     .plan = plan_microsoft_rotary,
     .primitive = Primitive::rotary},
};

}  // namespace

Heads rotated(Planning& p, const Heads& x, const Angles& angles, size_t rank) {
  // The shape that a table would have with a row for each token.
  const auto by_token = [&](const Operand& table) {
    if (!angles.positions) return table.shape;
    return with_axis(angles.positions.shape, angles.positions.rank(), table.shape.back());
  };
  const Shape cos = by_token(angles.cos);
  const Shape sin = by_token(angles.sin);
  if (sin != cos || angles.pairs > x.depth() / 2 || cos.rank() < 2 ||
      cos[cos.rank() - 2] != x.length()) {
    fail(ErrorCode::bad_shape, "cosines {} and sines {} do not fit heads of {}", cos, sin, x.shape);
  }
  check_broadcasts_to(cos, {x.batch(), x.length(), cos.back()}, "the table of angles");
  Operand positions = angles.positions;
  if (positions) {
    positions = converted(p, positions, DataType::int64);
    emit_position_check(p, positions, std::min(angles.cos.shape[0], angles.sin.shape[0]));
  }
  const Heads y = new_heads(p, x.shape, rank);
  emit(p, {.x = x,
           .cos = angles.cos,
           .sin = angles.sin,
           .positions = positions,
           .is_batched = cos.rank() > 2 && cos[0] > 1,
           .pairs = angles.pairs,
           .is_interleaved = angles.is_interleaved,
           .y = y});
  return y;
}

Operand token_positions(Planning& p, const Operand& starts, size_t length) {
  const Operand counting = expanded(p, zero(DataType::uint32), {length});
  emit_offsets(p, counting.address, 0, counting.shape, {1});
  return combined(p, kernels::Binary::add, starts, converted(p, counting, DataType::int64));
}

FOURLANE_FAMILY(rotary_embedding_operators, operators)

}  // namespace fourlane
