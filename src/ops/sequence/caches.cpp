// Key-value caches that do more than grow: buffers with spare rows, windows, and quantized ones.
#include <algorithm>

#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/fused_attention.h"

namespace fourlane {
namespace {

using kernels::Binary;

// All heads of sequence `n`, from a row on.
Strided rows_from(const View& heads, size_t n, size_t row) {
  const size_t first = n * heads.strides[0] + row * heads.strides[2];
  return {heads.tensor.address + first * size_of(heads.tensor.type), heads.strides};
}

// In a beam search, each past token of a sequence lies in the buffer of the beam that it came from.
// Returns the first `length` rows as each sequence sees them. The last of them is its own.
Heads followed_through_beams(Planning& p, const Heads& buffer, size_t length) {
  const Operand& beams = p.input(multi_head::cache_indirection);
  const size_t width = beams.shape[1];
  const size_t heads = buffer.count();
  const size_t capacity = buffer.length();
  if (beams.rank() != 3 || beams.shape.elements(0, 2) != buffer.batch() ||
      beams.shape[2] != capacity)
    fail(ErrorCode::bad_shape, "cache_indirection must be [batch, beams, {}]", capacity);
  const size_t count = buffer.batch() * heads * length;
  const Address in = beams.address;
  const Address rows = p.scratch(DataType::uint32, {count}).address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      const size_t row = i % length;
      const size_t n = i / length / heads;
      const size_t beam =
          row + 1 < length ? context.at<uint32_t>(in)[n * capacity + row] : n % width;
      if (beam >= width) {
        return Fault{ErrorCode::bad_index, "cache_indirection names beam {} of {}",
                     static_cast<int32_t>(beam), static_cast<int64_t>(width)};
      }
      context.at<uint32_t>(rows)[i] = static_cast<uint32_t>(
          ((n - n % width + beam) * heads + i / length % heads) * capacity + row);
    }
    return Fault{};
  });
  const Operand all = buffer.tensor.view({buffer.shape.elements(0, 3), buffer.depth()});
  return heads_of(
      gathered(p, all, 0, rows, count).view({buffer.batch(), heads, length, buffer.depth()}), 0,
      "");
}

}  // namespace

Heads multi_head::in_shared_buffer(Planning& p, size_t input, const Heads& fresh, size_t output) {
  const Operand& past = p.input(input);
  if (!past || !p.input(past_length)) return after_past(p, input, fresh, output);
  const size_t capacity = past.shape[2];
  check_input_shape(p, input, "the past", {fresh.batch(), fresh.count(), capacity, fresh.depth()});
  const size_t start = checked_size(scalar_integer(p, past_length, "past_sequence_length"));
  if (start > capacity || fresh.length() > capacity - start) {
    fail(ErrorCode::bad_index, "{} past and {} new tokens do not fit a cache of {}", start,
         fresh.length(), capacity);
  }
  Heads buffer = heads_of(p.may_overwrite(input) ? past : expanded(p, past, past.shape), 0, "");
  emit_copy(p, past.type, fresh.shape, rows_from(fresh, 0, 0), rows_from(buffer, 0, start));
  p.set_output(output, buffer.tensor);
  // As in onnxruntime, only a step of decoding follows the beams.
  if (p.input(cache_indirection) && p.input(queries).shape[1] == 1 && fresh.length() == 1)
    return followed_through_beams(p, buffer, start + 1);
  buffer.shape[2] = start + fresh.length();
  return buffer;
}

namespace grouped {
namespace {

bool is_quantized(const Attributes& attributes, const char* name) {
  return attributes.choice(name, "NONE PER_TENSOR PER_CHANNEL") != 0;
}

Operand real(Planning& p, double value) { return scalar(p, value, DataType::float32); }

// The scales of a quantized cache, shaped to broadcast over it.
Operand scales_of(Planning& p, size_t input, const Heads& fresh) {
  const Operand& given = p.input(input);
  if (given.elements() == 1) return given.view({});
  const Shape channels{fresh.count(), 1, fresh.depth()};
  if (given.elements() != channels.elements())
    fail(ErrorCode::bad_shape, "a cache needs 1 scale or {}", channels.elements());
  return given.view(channels);
}

// An int8 holds one value. A uint8 holds two of 4 bits, the first in its low half, each plus 8.
Heads quantized(Planning& p, const Heads& x, const Operand& scales, DataType type) {
  const bool is_packed = type == DataType::uint8;
  const float limit = is_packed ? 8 : 128;
  Operand steps =
      combined(p, Binary::multiply, dense(p, x), combined(p, Binary::divide, real(p, 1), scales));
  emit_unary(p, kernels::Unary::round, steps, steps);
  emit_unary(p, kernels::Unary::clamp, steps, steps, -limit, limit - 1);
  if (is_packed) {
    if (x.depth() % 2 != 0) fail(ErrorCode::bad_shape, "a cache of 4 bits needs an even head size");
    steps = combined(p, Binary::add, steps, real(p, 8))
                .view({x.batch(), x.count(), x.length(), x.depth() / 2, 2});
    const Operand high = combined(p, Binary::multiply, sliced(p, steps, 4, 1, 1), real(p, 16));
    steps = combined(p, Binary::add, sliced(p, steps, 4, 0, 1), high).view(steps.shape.part(0, 4));
  }
  return heads_of(converted(p, steps, type), 0, "");
}

Heads dequantized(Planning& p, const Heads& cache, const Operand& scales) {
  Operand steps = dense(p, cache);
  if (steps.type == DataType::uint8) {
    float* const pairs = p.table<float>(512);
    for (int i = 0; i < 512; ++i) pairs[i] = static_cast<float>((i / 2 >> i % 2 * 4) % 16 - 8);
    steps = gathered(p, {DataType::float32, {256, 2}, Address::of(pairs)}, 0,
                     converted(p, steps, DataType::uint32).address, steps.elements())
                .view(with_axis(cache.shape.part(0, 3), 3, 2 * cache.depth()));
  }
  steps = converted(p, steps, DataType::float32);
  if (scales) emit_binary(p, Binary::multiply, steps, scales, steps);
  return heads_of(steps, 0, "");
}

// Which tokens of each sequence a cache holds, by their positions.
struct Occupancy {
  // For each sequence, how many tokens came before the new ones.
  size_t* pasts;
  size_t capacity;
  // How many of its oldest rows a full window drops at once. 0 if the cache is no window.
  size_t dropped_at_once;

  // The position in the first row, once a sequence has `count` tokens.
  size_t first(size_t count) const {
    if (dropped_at_once == 0 || count <= capacity) return 0;
    return ((count - capacity - 1) / dropped_at_once + 1) * dropped_at_once;
  }
};

// `rows` rows of the past, then `fresh`, then zeros. They start where the cache does once it has
// taken `taken` of the new tokens.
Heads joined(Planning& p, const Occupancy& occupancy, const Operand& past, const Heads& fresh,
             size_t taken, size_t rows) {
  const DataType type = fresh.tensor.type;
  const Heads all =
      heads_of(p.scratch(type, {fresh.batch(), fresh.count(), rows, fresh.depth()}), 0, "");
  for (size_t n = 0; n < fresh.batch(); ++n) {
    size_t row = 0;
    const auto append = [&](const View& from, size_t first, size_t last) {
      if (first >= last) return;
      emit_copy(p, type, {1, all.count(), last - first, all.depth()}, rows_from(from, n, first),
                rows_from(all, n, row));
      row += last - first;
    };
    const size_t before = occupancy.pasts[n];
    const size_t first_held = occupancy.first(before);
    const size_t first = occupancy.first(before + taken);
    append(permuted(past), first - first_held, before - first_held);
    append(fresh, std::max(first, before) - before, fresh.length());
    append({zero(type)}, row, rows);
  }
  return all;
}

// A bias has a column for each position. The result has one for each of the `rows` that joined()
// gives, and those past the end of a sequence are left unset, since attention does not read them.
Operand bias_by_row(Planning& p, const Occupancy& occupancy, const Attention& attention,
                    size_t total, size_t taken, size_t rows) {
  const Heads& q = attention.queries;
  Shape shape{q.batch(), q.count(), q.length(), total};
  check_broadcasts_to(attention.bias.shape, shape, "attention_bias");
  const Strides strides = broadcast_strides(attention.bias.shape, shape);
  if (strides[1] == 0) shape[1] = 1;
  shape[3] = rows;
  const Heads moved = heads_of(p.scratch(DataType::float32, shape), 0, "");
  for (size_t n = 0; n < q.batch(); ++n) {
    const size_t first = occupancy.first(occupancy.pasts[n] + taken);
    const Address from =
        attention.bias.address + (n * strides[0] + first * strides[3]) * sizeof(float);
    emit_copy(p, DataType::float32,
              {1, shape[1], q.length(), occupancy.pasts[n] + q.length() - first}, {from, strides},
              rows_from(moved, n, 0));
  }
  return moved.tensor;
}

}  // namespace

void infer_compact_cache(Inference& inference) {
  const Node& node = inference.node();
  const Attributes& attributes = node.attributes;
  if (attributes.integer("sliding_window_cache") != 0) {
    if (attributes.integer("local_window_size") < 1 || node.input(past_keys) == no_value)
      fail(ErrorCode::bad_model, "sliding_window_cache needs a local_window_size and a past");
    if (node.output(3) != no_value)
      fail(ErrorCode::unsupported, "qk_output and sliding_window_cache");
  }
  const bool has_scales = is_quantized(attributes, "k_quant_type");
  if (has_scales != is_quantized(attributes, "v_quant_type") ||
      (has_scales && (node.input(key_scale) == no_value || node.input(value_scale) == no_value))) {
    fail(ErrorCode::bad_model, "a quantized cache needs both quant_types and both scales");
  }
  DataType type = DataType::float32;
  if (has_scales) {
    const int64_t bits = attributes.integer("kv_cache_bit_width", 8);
    if (bits != 4 && bits != 8) fail(ErrorCode::bad_attribute, "kv_cache_bit_width must be 4 or 8");
    type = bits == 4 ? DataType::uint8 : DataType::int8;
    for (const Input i : {key_scale, value_scale})
      check_type(inference.input(i).type, types::float32);
  }
  for (size_t i = 0; i < 2; ++i) {
    if (node.input(past_keys) != no_value) {
      const TypeSet accepted = has_scales ? only(type) : types::float32 | types::halves;
      type = inference.input(past_keys + i).type;
      check_type(type, accepted);
    }
    inference.set_type(type, 1 + i);
  }
}

void use_compact_cache(Planning& p, Attention& attention, size_t total) {
  const bool slides = p.attributes().integer("sliding_window_cache") != 0;
  const size_t batch = attention.queries.batch();
  const size_t length = attention.queries.length();
  const size_t added = attention.keys.length();
  const size_t held = p.input(past_keys).shape[2];
  if (slides && (held < attention.window || added != length))
    fail(ErrorCode::bad_shape, "a sliding cache must hold its window, and be given new keys");
  const Occupancy occupancy{.pasts = p.table<size_t>(batch),
                            .capacity = slides ? held : std::max(total, held),
                            .dropped_at_once = slides ? held - attention.window + 1 : 0};
  // The first of several new tokens may see rows that the last one pushes out of the window. They
  // then attend to a longer copy of the cache.
  const bool needs_copy = slides && length > 1;
  const size_t taken = needs_copy ? 0 : added;

  const auto* const lasts = reinterpret_cast<const int32_t*>(p.contents(last_positions));
  auto* const counts = p.table<int64_t>(batch);
  size_t rows = slides ? 0 : total;
  for (size_t n = 0; n < batch; ++n) {
    const int64_t count = int64_t{lasts[n]} + 1;
    // A first prompt may be padded at its end.
    const int64_t before = total == added && !slides ? 0 : count - static_cast<int64_t>(added);
    const size_t past = occupancy.pasts[n] = static_cast<size_t>(before);
    if (before < 0 || count > static_cast<int64_t>(total) || past - occupancy.first(past) > held) {
      fail(ErrorCode::bad_index,
           "seqlens_k implies {} past tokens, which a cache of {} cannot have", before, held);
    }
    counts[n] = count - static_cast<int64_t>(occupancy.first(past + taken));
    if (slides) rows = std::max(rows, static_cast<size_t>(counts[n]));
  }
  attention.key_counts = {DataType::int64, {batch}, Address::of(counts)};
  if (slides && attention.bias)
    attention.bias = bias_by_row(p, occupancy, attention, total, taken, rows);

  const bool has_scales = is_quantized(p.attributes(), "k_quant_type");
  const bool is_packed = p.attributes().integer("kv_cache_bit_width") == 4;
  for (size_t i = 0; i < 2; ++i) {
    Heads& heads = i == 0 ? attention.keys : attention.values;
    const Operand& past = p.input(past_keys + i);
    const Operand scales = has_scales ? scales_of(p, key_scale + i, heads) : Operand();
    const Heads fresh =
        has_scales ? quantized(p, heads, scales, is_packed ? DataType::uint8 : DataType::int8)
                   : heads_of(converted(p, dense(p, heads), past.type), 0, "");
    check_input_shape(p, past_keys + i, "the past", {batch, fresh.count(), held, fresh.depth()});
    heads = joined(p, occupancy, past, fresh, added, occupancy.capacity);
    p.set_output(1 + i, heads.tensor);
    if (needs_copy) heads = joined(p, occupancy, past, fresh, taken, rows);
    heads.shape[2] = rows;
    if (heads.tensor.type != DataType::float32) heads = dequantized(p, heads, scales);
  }
}

}  // namespace grouped

}  // namespace fourlane
