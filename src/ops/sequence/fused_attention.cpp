// MultiHeadAttention and GroupQueryAttention, which onnxruntime's optimizer writes.
#include "ops/sequence/fused_attention.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ops/common/copy.h"
#include "ops/common/indices.h"
#include "ops/common/normalize.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sequence/rotary_embedding.h"

namespace fourlane {
namespace {

using kernels::Binary;

enum Output : uint8_t { result, present_keys, present_values, scores };

// Throws unless input `first` and the next are both given, or both left out.
void check_together(const Node& node, size_t first, const char* names) {
  if ((node.input(first) == no_value) != (node.input(first + 1) == no_value)) {
    fail(ErrorCode::bad_model, "{} must be given together", names);
  }
}

void set_attention_ranks(Inference& inference) {
  for (size_t i = 0; i < 4; ++i) inference.set_rank(i == 0 ? 3 : 4, i);
}

}  // namespace

namespace multi_head {
namespace {

void infer(Inference& inference) {
  check_together(inference.node(), past_keys, "past_key and past_value");
  set_attention_ranks(inference);
}

// Expands a mask of rank 1. It holds where the keys of each sequence end, and may go on with where
// they start.
Operand mask_of_lengths(Planning& p, size_t batch, size_t key_count) {
  const Operand& list = p.input(mask);
  const bool has_starts = list.elements() == 2 * batch;
  if (!has_starts && list.elements() != 3 * batch + 2)
    check_input_shape(p, mask, "the mask", {batch});
  const Operand flags = p.scratch(DataType::boolean, {batch, key_count});
  const Address in = list.address;
  const Address out = flags.address;
  p.step({.reads = in, .writes = out}, [=](const StepContext& context) {
    for (size_t i = 0; i < batch * key_count; ++i) {
      const int32_t* const ends = context.at<int32_t>(in) + i / key_count;
      const auto key = static_cast<int32_t>(i % key_count);
      context.at<uint8_t>(out)[i] = key < *ends && (!has_starts || key >= ends[batch]) ? 1 : 0;
    }
  });
  return flags;
}

Operand bias_of(Planning& p, size_t batch, size_t key_count) {
  Operand flags = p.input(mask);
  check_input_rank(p, attention_bias, "attention_bias", 4);
  if (!flags) return p.input(attention_bias);
  flags = flags.rank() == 1 ? mask_of_lengths(p, batch, key_count)
                            : combined(p, Binary::max, flags, zero(flags.type));
  if (flags.rank() != 2) check_input_rank(p, mask, "the mask", 3);
  while (flags.rank() < 4) flags.shape = with_axis(flags.shape, 1, 1);
  const Operand padding = mask_as_bias(p, flags, p.attributes().real("mask_filter_value", -10000));
  return p.input(attention_bias) ? combined(p, Binary::add, padding, p.input(attention_bias))
                                 : padding;
}

// `joined` gives all the keys or all the values, as after_past() does.
void plan_with(Planning& p, decltype(after_past)& joined) {
  const size_t count = positive_attribute(p, "num_heads");
  check_input_rank(p, queries, "the query", 3);
  Heads heads[3];
  size_t width = 0;
  for (size_t i = 0; i < 3; ++i) {
    heads[i] = heads_of(p.input(i), count, "an input");
    width += count * heads[i].depth();
  }
  check_input_shape(p, bias, "the bias", {width});
  // Keys and values of four axes come from a cache, and have their bias already.
  for (size_t i = 0, first = 0; p.input(bias) && i < 3; first += count * heads[i++].depth()) {
    const Operand& x = p.input(i);
    if (x.rank() == 3)
      heads[i].tensor = combined(p, Binary::add, x, p.input(bias).view({x.shape[2]}, first));
  }
  Attention attention;
  attention.queries = heads[queries];
  attention.keys = joined(p, past_keys, heads[keys], present_keys);
  attention.values = joined(p, past_values, heads[values], present_values);
  attention.scale = p.attributes().real("scale", 0);
  attention.bias = bias_of(p, attention.queries.batch(), attention.keys.length());
  attention.is_causal =
      p.attributes().integer("unidirectional") != 0 && attention.queries.length() > 1;
  attention.past = attention.keys.length() - heads[keys].length();
  show_scores(p, attention, scores, Attention::Scores::masked);
  p.set_output(result, attended(p, attention, /*rank=*/3));
}

void plan(Planning& p) { plan_with(p, after_past); }
void plan_shared_buffer(Planning& p) { plan_with(p, in_shared_buffer); }

}  // namespace
}  // namespace multi_head

namespace grouped {
namespace {

// The variant of the row.
enum class Cache : uint8_t { plain, compact };

void infer(Inference& inference) {
  const Node& node = inference.node();
  check_together(node, keys, "key and value");
  check_together(node, past_keys, "past_key and past_value");
  check_together(node, query_norm, "q_norm_weight and k_norm_weight");
  if (node.inputs.size() > end) fail(ErrorCode::unsupported, "input {}", node.inputs.size() - 1);
  if (node.attributes.integer("do_rotary") != 0 &&
      (node.input(cos) == no_value || node.input(sin) == no_value)) {
    fail(ErrorCode::bad_model, "do_rotary needs cos_cache and sin_cache");
  }
  if (node.attributes.integer("causal", 1) == 0 &&
      node.attributes.integer("local_window_size", -1) >= 0)
    fail(ErrorCode::bad_attribute, "local_window_size must be -1 where causal is 0");
  set_attention_ranks(inference);
  if (is_full_engine() && node.op->variant == variant_of(Cache::compact))
    infer_compact_cache(inference);
}

// Fills each head of a cache: the past up to that sequence's start, then the new rows, then zeros.
struct UpdateCache {
  size_t batch, heads, depth;
  // Counts of rows: in the past, new, and in the result.
  size_t held, added, capacity;
  // `past` is null if there is none, or if the cache grows in place.
  HeadRows past, fresh, out;
  // An int64 for each sequence: the row at which its new ones go.
  Address starts;

  Fault operator()(const StepContext& context) const {
    for (size_t i = 0; i < batch * heads; ++i) {
      const size_t n = i / heads;
      const size_t head = i % heads;
      const int64_t given = context.at<int64_t>(starts)[n];
      if (given < 0 || given > static_cast<int64_t>(std::min(held, capacity - added))) {
        return {ErrorCode::bad_index,
                "seqlens_k implies {} past tokens, which a cache of {} cannot have", given,
                static_cast<int64_t>(held)};
      }
      const auto start = static_cast<size_t>(given);
      const auto copy = [&](const HeadRows& from, size_t rows, size_t first) {
        context.kernels.copy_matrix(rows, depth, from.row(context, n, head), from.row_stride,
                                    out.row(context, n, head, first), out.row_stride);
      };
      if (context.at(past.address) != nullptr) copy(past, start, 0);
      copy(fresh, added, start);
      for (size_t row = start + added; row < capacity; ++row)
        std::fill_n(out.row(context, n, head, row), depth, 0.0f);
    }
    return {};
  }
};

// As UpdateCache, by copies that a second device can make. `past` has no rows if the cache grows in
// place. Returns false if a start is out of range, which that step then reports.
bool emit_cache_copies(Planning& p, const Heads& past, size_t held, const Heads& fresh,
                       const Operand& starts, const Heads& cache) {
  const std::span firsts(reinterpret_cast<const int64_t*>(p.observe(starts)), fresh.batch());
  const auto latest = static_cast<int64_t>(std::min(held, cache.length() - fresh.length()));
  if (std::ranges::any_of(firsts, [&](int64_t first) { return first < 0 || first > latest; }))
    return false;
  for (size_t n = 0; n < firsts.size(); ++n) {
    const auto copy = [&](const View& from, size_t rows, size_t first) {
      const auto row = [n](const View& view, size_t i) {
        const Address start = view.tensor.address;
        return Strided{start + (n * view.strides[0] + i * view.strides[2]) * sizeof(float),
                       view.strides};
      };
      emit_copy(p, DataType::float32, {1, cache.count(), rows, cache.depth()}, row(from, 0),
                row(cache, first));
    };
    const auto start = static_cast<size_t>(firsts[n]);
    const size_t end = start + fresh.length();
    copy(past, std::min(start, past.length()), 0);
    copy(fresh, fresh.length(), start);
    copy({zero(DataType::float32)}, cache.length() - end, end);
  }
  return true;
}

// Makes `output` a cache of `capacity` rows, from the input `past` and the `fresh` rows.
Heads updated_cache(Planning& p, Input past, const Heads& fresh, const Operand& starts,
                    size_t capacity, Output output) {
  const size_t held = p.input(past).shape[2];
  check_input_shape(p, past, "the past", {fresh.batch(), fresh.count(), held, fresh.depth()});
  if (fresh.length() == 0 && held == capacity && p.input(past) && !p.wants_output(output))
    return heads_of(p.input(past), 0, "");
  Operand cache =
      capacity == held + fresh.length() ? p.lengthened(past, fresh.length()) : Operand();
  // Rows that start earlier would write over the past, which a run that fails must leave as it is.
  if (cache) {
    const auto* const firsts = reinterpret_cast<const int64_t*>(p.observe(starts));
    const auto is_earlier = [&](int64_t first) { return first < static_cast<int64_t>(held); };
    if (std::any_of(firsts, firsts + starts.elements(), is_earlier)) cache = {};
  }
  const Heads old = !cache && p.input(past) ? heads_of(p.input(past), 0, "") : Heads();
  if (!cache)
    cache = p.scratch(DataType::float32, {fresh.batch(), fresh.count(), capacity, fresh.depth()});
  const Heads updated = heads_of(cache, 0, "");
  p.set_output(output, cache);
  if (p.node().on_device && emit_cache_copies(p, old, held, fresh, starts, updated)) return updated;
  p.step(UpdateCache{.batch = fresh.batch(),
                     .heads = fresh.count(),
                     .depth = fresh.depth(),
                     .held = held,
                     .added = fresh.length(),
                     .capacity = capacity,
                     .past = HeadRows(old),
                     .fresh = HeadRows(fresh),
                     .out = HeadRows(updated),
                     .starts = starts.address});
  return updated;
}

// Whether the new tokens of every sequence follow the whole past, with no padding. A second device
// then needs no counts of keys, nor positions.
bool only_appends(Planning& p, size_t total, size_t length) {
  const bool has_angles = p.attributes().integer("do_rotary") == 0 ||
                          total <= std::min(p.input(cos).shape[0], p.input(sin).shape[0]);
  if (!p.node().on_device || total != p.input(past_keys).shape[2] + length || !has_angles)
    return false;
  const auto* const lasts = reinterpret_cast<const int32_t*>(p.contents(last_positions));
  return std::all_of(lasts, lasts + p.input(last_positions).elements(),
                     [&](int32_t last) { return std::cmp_equal(int64_t{last} + 1, total); });
}

// A cache that another layer has filled must hold each sequence's new tokens.
void check_holds_new_tokens(Planning& p, size_t length) {
  const auto* const lasts = reinterpret_cast<const int32_t*>(p.contents(last_positions));
  for (const int64_t last : std::span(lasts, p.input(last_positions).elements())) {
    if (std::cmp_less(last + 1, length))
      fail(ErrorCode::bad_index, "seqlens_k of {} is too small for {} new tokens", last, length);
  }
}

Heads normalized(Planning& p, const Heads& x, Input weights) {
  if (!p.input(weights) || x.length() == 0) return x;
  check_input_shape(p, weights, "the weights of a norm", {x.depth()});
  const float epsilon = p.attributes().real("qk_norm_epsilon", 1e-6f);
  const Operand scale = converted(p, p.input(weights), DataType::float32);
  return heads_of(rms_normalized(p, dense(p, x), scale, epsilon), 0, "");
}

// Emits the attention and its scores. Before the softmax, onnxruntime gives 0 for a hidden key.
void emit_with_scores(Planning& p, Attention& attention) {
  const bool shows_weights = p.attributes().integer("qk_output") == 2;
  show_scores(p, attention, scores,
              shows_weights ? Attention::Scores::weights : Attention::Scores::masked);
  p.set_output(result, attended(p, attention, /*rank=*/3));
  const Address shown = attention.scores.address;
  const size_t count = attention.scores.elements();
  p.step([=](const StepContext& context) {
    std::replace(context.at(shown), context.at(shown) + count,
                 -std::numeric_limits<float>::infinity(), 0.0f);
  });
}

void plan(Planning& p) {
  const Attributes& attributes = p.attributes();
  const size_t total = checked_size(scalar_integer(p, total_length, "total_sequence_length"));
  const size_t count = positive_attribute(p, "num_heads");
  const size_t kv_count = positive_attribute(p, "kv_num_heads");
  check_input_rank(p, queries, "the query", 3);
  // Without a key, the query input holds the queries, the keys and the values side by side.
  const bool is_packed = !p.input(keys);
  const Heads all = heads_of(
      p.input(queries),
      is_packed ? checked_size(static_cast<int64_t>(count + uint64_t{2} * kv_count)) : count,
      "the query");
  Heads q = all.part(0, count);
  Heads k = is_packed ? all.part(count, kv_count) : heads_of(p.input(keys), kv_count, "the key");
  const Heads v = is_packed ? all.part(count + kv_count, kv_count)
                            : heads_of(p.input(values), kv_count, "the value");
  const size_t length = q.length();
  const size_t capacity = std::max(total, p.input(past_keys).shape[2]);
  // An empty key shares another layer's cache, which already holds the new tokens.
  const bool shares_cache = k.length() == 0 && capacity == p.input(past_keys).shape[2];
  if (p.input(last_positions).elements() != q.batch() || total < length || k.shape != v.shape ||
      k.shape != Shape{q.batch(), kv_count, shares_cache ? 0 : length, q.depth()}) {
    fail(ErrorCode::bad_shape,
         "the key, the value, seqlens_k and a total length of {} must fit the query", total);
  }

  q = normalized(p, q, query_norm);
  k = normalized(p, k, key_norm);

  Attention attention;
  // The row at which each sequence's new tokens go. Absent if that is the end of the past for all.
  Operand starts;
  if (only_appends(p, total, length)) {
    attention.past = total - length;
  } else {
    // A first prompt may be padded at its end. Later tokens end where the sequence does.
    const bool is_first = total == length;
    if (shares_cache && !is_first) check_holds_new_tokens(p, length);
    const auto integer = [&](size_t number) {
      return scalar(p, static_cast<double>(number), DataType::int64);
    };
    const Operand last =
        converted(p, p.input(last_positions), DataType::int64).view({q.batch(), 1});
    const Operand counts = combined(p, Binary::add, last, integer(1));
    starts = combined(p, Binary::subtract, counts, is_first ? counts : integer(length));
    attention.key_counts = counts;
    attention.follows_key_counts = !is_first;
  }
  if (attributes.integer("do_rotary") != 0) {
    check_input_rank(p, cos, "cos_cache", 2);
    check_input_rank(p, sin, "sin_cache", 2);
    Angles angles{p.input(cos), p.input(sin), p.input(position_ids), p.input(cos).shape[1],
                  attributes.integer("rotary_interleaved") != 0};
    if (!angles.positions && starts) angles.positions = token_positions(p, starts, length);
    for (Operand* table : {&angles.cos, &angles.sin}) {
      const size_t columns = table->shape[1];
      if (!angles.positions) *table = table->view({length, columns}, attention.past * columns);
    }
    q = rotated(p, q, angles, 4);
    if (!shares_cache) k = rotated(p, k, angles, 4);
  }

  attention.queries = q;
  attention.scale = attributes.real("scale", 0);
  attention.cap = attributes.real("softcap", 0);
  attention.bias = p.input(attention_bias);
  attention.is_causal = attributes.integer("causal", 1) != 0;
  if (const int64_t window = attributes.integer("local_window_size", -1); window >= 0)
    attention.window = checked_size(window);
  check_input_shape(p, sinks, "head_sink", {count});
  attention.sinks = p.input(sinks);
  if (!attention.sinks && attributes.integer("smooth_softmax") == 1)
    attention.sinks = expanded(p, zero(DataType::float32), {count});

  if (is_full_engine() && p.variant<Cache>() == Cache::compact) {
    attention.keys = k;
    attention.values = v;
    use_compact_cache(p, attention, total);
  } else {
    // With no new rows to add, all the rows that count are kept.
    if (shares_cache) starts = attention.key_counts;
    const auto cache = [&](Input past, const Heads& fresh, Output output) {
      return starts ? updated_cache(p, past, fresh, starts, capacity, output)
                    : after_past(p, past, fresh, output);
    };
    attention.keys = cache(past_keys, k, present_keys);
    attention.values = cache(past_values, v, present_values);
    attention.keys.shape[2] = attention.values.shape[2] = total;
  }
  if (is_full_engine() && p.wants_output(scores)) return emit_with_scores(p, attention);
  p.set_output(result, attended(p, attention, /*rank=*/3));
}

}  // namespace
}  // namespace grouped

namespace {

constexpr const char* multi_head_attributes =
    "mask_filter_value:float num_heads:int! scale:float unidirectional:int";
constexpr const char* grouped_attributes =
    "causal:int k_quant_type:string kv_cache_bit_width:int qk_norm_epsilon:float "
    "sliding_window_cache:int v_quant_type:string do_rotary:int kv_num_heads:int! "
    "local_window_size:int num_heads:int! qk_output:int rotary_interleaved:int scale:float "
    "smooth_softmax:int softcap:float";

// The importer gives a node to one of the engine's own rows if its cache is of a rare kind: see
// choose_attention_form().
constexpr Operator operators[] = {
    {.name = "com.microsoft.MultiHeadAttention",
     .engine = Engine::lite,
     .inputs = "query:T key:T value:T bias:T? key_padding_mask:int32? attention_bias:T? "
               "past_key:T? past_value:T?",
     .outputs = "y:T? present_key:T? present_value:T? scores:T?",
     .types = types::float32,
     .attributes = multi_head_attributes,
     .infer = multi_head::infer,
     .plan = multi_head::plan,
     .primitive = Primitive::attention,
     .cache_inputs = {multi_head::past_keys, multi_head::past_values}},
    {.name = "com.microsoft.GroupQueryAttention",
     .engine = Engine::lite,
     .inputs = "query:T key:T? value:T? past_key:T? past_value:T? seqlens_k:int32 "
               "total_sequence_length:int32 cos_cache:T? sin_cache:T? position_ids:int64? "
               "attention_bias:T? head_sink:T? scales_and_norms:any?...",
     .outputs = "y:T? present_key:T? present_value:T? scores:T?",
     .types = types::float32,
     .attributes = grouped_attributes,
     .infer = grouped::infer,
     .plan = grouped::plan,
     .primitive = Primitive::attention,
     .cache_inputs = {grouped::past_keys, grouped::past_values}},
    {.name = "fourlane.MultiHeadAttention",
     .inputs = "query:T key:T value:T bias:T? key_padding_mask:int32? attention_bias:T? "
               "past_key:T? past_value:T? past_sequence_length:int32? cache_indirection:int32?",
     .outputs = "y:T? present_key:T? present_value:T? scores:T?",
     .types = types::float32,
     .attributes = multi_head_attributes,
     .infer = multi_head::infer,
     .plan = multi_head::plan_shared_buffer},
    {.name = "fourlane.GroupQueryAttention",
     .inputs = "query:T key:T? value:T? past_key:any? past_value:any? seqlens_k:int32 "
               "total_sequence_length:int32 cos_cache:T? sin_cache:T? position_ids:int64? "
               "attention_bias:T? head_sink:T? scales_and_norms:any?...",
     .outputs = "y:T? present_key:inferred? present_value:inferred? scores:T?",
     .types = types::float32,
     .attributes = grouped_attributes,
     .infer = grouped::infer,
     .plan = grouped::plan,
     .variant = variant_of(grouped::Cache::compact)},
};

}  // namespace

FOURLANE_FAMILY(fused_attention_operators, operators)

}  // namespace fourlane
