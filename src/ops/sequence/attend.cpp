#include "ops/sequence/attend.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/common/wide.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::Binary;
using EmptyRows = Attention::EmptyRows;
using Stage = Attention::Scores;

constexpr float hidden = -std::numeric_limits<float>::infinity();

// The scores of this many queries are held at a time, so that they stay in the cache.
constexpr size_t tile_rows = 24;

struct Attend {
  size_t batch, heads, group, queries, keys, depth, value_depth;
  float scale, cap;
  bool is_causal, follows_key_counts, bias_repeats;
  // For one query, packing the keys and the values would take longer than using them.
  bool reads_in_place;
  size_t past, window;
  Stage shown_stage;
  EmptyRows empty_rows;
  HeadRows q, k, v, bias, y, shown;
  Address key_counts, sinks;
  // For each thread: the packed keys, the packed values, and the scores.
  Address scratch;
  size_t key_floats, value_floats, scratch_floats;

  // One head's queries from `first`, against `count` keys of which the first `unpadded` are not
  // padding.
  struct Tile {
    size_t n, head, first, rows, count, unpadded;
    float* scores;
  };

  // Each row of scores has one more place, for the sink.
  static float* scores_of(const Tile& tile, size_t row) {
    return tile.scores + row * (tile.count + 1);
  }

  void show(const StepContext& context, const Tile& tile, Stage stage) const {
    float* const to = shown.row(context, tile.n, tile.head, tile.first);
    if (to == nullptr || stage != shown_stage) return;
    context.kernels.copy_matrix(tile.rows, keys, tile.scores, keys + 1, to, keys);
  }

  void combine(const StepContext& context, const Tile& tile, Binary function, const float* other,
               size_t row_stride, bool repeats) const {
    if (tile.count == 0) return;
    const size_t stride = tile.count + 1;
    context.kernels.binary(function,
                           {tile.rows, tile.count, stride, row_stride, stride, false, repeats},
                           tile.scores, other, tile.scores);
  }

  // The keys up to a query's own, in causal attention.
  size_t reach_of(size_t query, size_t unpadded) const {
    return follows_key_counts ? std::max(query + 1 + unpadded, queries) - queries
                              : query + 1 + past;
  }

  // Hides what a query may not see, and returns whether anything is left.
  bool mask(const Tile& tile, size_t query, float* row) const {
    size_t begin = 0;
    size_t end = tile.unpadded;
    if (is_causal) {
      const size_t reach = reach_of(query, tile.unpadded);
      end = std::min(end, reach);
      begin = std::min(end, reach - std::min(reach, window));
    }
    std::fill(row, row + begin, hidden);
    std::fill(row + end, row + tile.count, hidden);
    return std::any_of(row + begin, row + end, [](float score) { return score != hidden; });
  }

  // From products to weights, in place.
  void normalize(const StepContext& context, const Tile& tile) const {
    const size_t stride = tile.count + 1;
    if (scale != 1) combine(context, tile, Binary::multiply, &scale, 0, true);
    show(context, tile, Stage::product);
    const float* const sink = context.optional(sinks, tile.head);
    for (size_t i = 0; i < tile.rows; ++i) scores_of(tile, i)[tile.count] = 0;
    if (cap > 0) {
      combine(context, tile, Binary::divide, &cap, 0, true);
      context.kernels.unary(kernels::Unary::tanh, 0, 0, tile.scores, tile.scores,
                            tile.rows * stride);
      combine(context, tile, Binary::multiply, &cap, 0, true);
    }
    show(context, tile, Stage::capped);
    if (const float* added = bias.row(context, tile.n, tile.head, tile.first))
      combine(context, tile, Binary::add, added, bias.row_stride, bias_repeats);
    for (size_t i = 0; i < tile.rows; ++i) {
      float* const row = scores_of(tile, i);
      // Where no key is seen, the last place takes all the weight.
      const bool is_empty = !mask(tile, tile.first + i, row) && empty_rows == EmptyRows::zero;
      row[tile.count] = is_empty ? 0 : sink != nullptr ? *sink : hidden;
    }
    show(context, tile, Stage::masked);
    context.kernels.softmax({tile.rows, stride, 1}, false, tile.scores, tile.scores);
    for (size_t i = 0; i < tile.rows && empty_rows == EmptyRows::zero_for_nan; ++i) {
      if (float* const row = scores_of(tile, i); std::isnan(*row))
        std::fill_n(row, tile.count, 0.0f);
    }
    show(context, tile, Stage::weights);
  }

  Tile tile_of(const StepContext& context, size_t n, size_t head, size_t query,
               float* scores) const {
    // Padding may hold anything, so it is not read unless its scores are asked for.
    const auto* const counts = context.at<const int64_t>(key_counts);
    const size_t unpadded = counts != nullptr ? static_cast<size_t>(counts[n]) : keys;
    return {n,
            head,
            query,
            std::min(tile_rows, queries - query),
            context.at(shown.address) != nullptr ? keys : unpadded,
            unpadded,
            scores};
  }

  // Tiles are numbered through the queries, the heads and the batch.
  void attend_tiles(const StepContext& context, size_t first, size_t last, size_t tiles_each,
                    float* own) const {
    float* const key_panels = own;
    float* const value_panels = own + key_floats;
    for (size_t i = first, packed = SIZE_MAX; i < last; ++i) {
      const size_t n = i / tiles_each / heads;
      const size_t head = i / tiles_each % heads;
      Tile tile =
          tile_of(context, n, head, i % tiles_each * tile_rows, value_panels + value_floats);
      if (const size_t shared = i / tiles_each / group; std::exchange(packed, shared) != shared) {
        context.kernels.pack({depth, tile.count, k.column_stride, k.row_stride},
                             k.row(context, n, head / group), key_panels);
        context.kernels.pack({tile.unpadded, value_depth, v.row_stride, v.column_stride},
                             v.row(context, n, head / group), value_panels);
      }
      // What is hidden from every query of the tile is left out.
      if (is_causal && context.at(shown.address) == nullptr)
        tile.count = std::min(tile.count, reach_of(tile.first + tile.rows - 1, tile.unpadded));
      const size_t stride = tile.count + 1;
      context.kernels.gemm({.rows = tile.rows,
                            .columns = tile.count,
                            .depth = depth,
                            .a_stride = q.row_stride,
                            .c_stride = stride,
                            .panels_are_cached = true},
                           q.row(context, n, head, tile.first), key_panels, nullptr, nullptr,
                           tile.scores);
      normalize(context, tile);
      // With fewer keys than were packed, the panels do not follow one another.
      const size_t seen = std::min(tile.count, tile.unpadded);
      const size_t each = seen < tile.unpadded ? context.kernels.panel_width : value_depth;
      for (size_t column = 0; column < value_depth; column += each) {
        context.kernels.gemm({.rows = tile.rows,
                              .columns = std::min(each, value_depth - column),
                              .depth = seen,
                              .a_stride = stride,
                              .c_stride = y.row_stride,
                              .panels_are_cached = true},
                             tile.scores, value_panels + column * tile.unpadded, nullptr, nullptr,
                             y.row(context, n, head, tile.first) + column);
      }
    }
  }

  // For one query. All these heads take some keys before any goes on, since memory is fastest in
  // one sweep. That is only a few keys in a time-major cache, which has the heads' rows side by
  // side. Heads that share their keys take no more than stay in the cache.
  void attend_in_place(const StepContext& context, size_t n, size_t first, size_t last,
                       float* own) const {
    const size_t sweep_rows = k.row_stride > depth ? 16 : group > 1 ? 512 : 2048;
    const auto tile = [&](size_t head) {
      return tile_of(context, n, head, 0, own + (head - first) * (keys + 1));
    };
    for (size_t key = 0, count = tile(first).count; key < count; key += sweep_rows) {
      for (size_t head = first; head < last; ++head) {
        context.kernels.dot_rows(std::min(sweep_rows, count - key), depth, q.row(context, n, head),
                                 k.row(context, n, head / group, key), k.row_stride,
                                 own + (head - first) * (keys + 1) + key);
      }
    }
    for (size_t head = first; head < last; ++head) {
      normalize(context, tile(head));
      std::fill_n(y.row(context, n, head), value_depth, 0.0f);
    }
    for (size_t key = 0, count = tile(first).unpadded; key < count; key += sweep_rows) {
      for (size_t head = first; head < last; ++head) {
        context.kernels.weigh_rows(
            std::min(sweep_rows, count - key), value_depth, own + (head - first) * (keys + 1) + key,
            v.row(context, n, head / group, key), v.row_stride, y.row(context, n, head));
      }
    }
  }

  void operator()(const StepContext& context) const {
    const size_t tiles_each = (queries + tile_rows - 1) / tile_rows;
    const uint64_t cost =
        uint64_t{keys} * (std::min(tile_rows, queries) + 8) * (depth + value_depth + 48) / 8;
    context.split(batch * heads * tiles_each, cost, [&](size_t first, size_t last, size_t thread) {
      float* const own = context.at(scratch) + thread * scratch_floats;
      if (!reads_in_place) return attend_tiles(context, first, last, tiles_each, own);
      for (size_t n = first / heads; n * heads < last; ++n)
        attend_in_place(context, n, std::max(first, n * heads) - n * heads,
                        std::min(last - n * heads, heads), own);
    });
  }
};

void emit_key_count_check(Planning& p, const Operand& key_counts, size_t keys) {
  const size_t batch = key_counts.elements();
  const Address counts = key_counts.address;
  const auto most = static_cast<int64_t>(keys);
  const auto check = [=](const StepContext& context) {
    for (size_t n = 0; n < batch; ++n) {
      if (const int64_t count = context.at<int64_t>(counts)[n]; count < 0 || count > most)
        return Fault{ErrorCode::bad_index, "a sequence length of {} does not fit {} keys", count,
                     most};
    }
    return Fault{};
  };
  p.step({.reads = counts}, check);
}

}  // namespace

Heads heads_of(const Operand& x, size_t count, const char* name) {
  if (x.rank() == 4 && (count == 0 || count == x.shape[1])) return {permuted(x)};
  if (x.rank() != 3 || count == 0 || x.shape[2] % count != 0) {
    fail(ErrorCode::bad_shape, "{} of shape {} cannot be cut into {} heads", name, x.shape, count);
  }
  const size_t depth = x.shape[2] / count;
  const Strides own = strides_of(x.shape);
  return {{x,
           {x.shape[0], count, x.shape[1], depth},
           {own[0], static_cast<ptrdiff_t>(depth), own[1], 1}}};
}

Heads new_heads(Planning& p, const Shape& shape, size_t rank) {
  byte_size(DataType::float32, shape);
  return heads_of(p.scratch(DataType::float32,
                            rank == 4 ? shape : Shape{shape[0], shape[2], shape[1] * shape[3]}),
                  shape[1], "");
}

HeadRows::HeadRows(const Heads& heads)
    : address(heads.tensor.address),
      batch_stride(heads.strides[0]),
      head_stride(heads.strides[1]),
      row_stride(heads.strides[2]),
      column_stride(heads.strides[3]) {}

void show_scores(Planning& p, Attention& attention, size_t output, Stage stage) {
  if (!p.wants_output(output)) return;
  attention.scores =
      p.output(output, with_axis(attention.queries.shape.part(0, 3), 3, attention.keys.length()));
  attention.scores_stage = stage;
}

Operand attended(Planning& p, Attention& attention, size_t rank) {
  attention.y = new_heads(
      p, with_axis(attention.queries.shape.part(0, 3), 3, attention.values.depth()), rank);
  emit_attention(p, attention);
  return attention.y.tensor;
}

void emit_attention(Planning& p, const Attention& attention) {
  const Heads& q = attention.queries;
  const Heads& k = attention.keys;
  const Heads& v = attention.values;
  if (k.batch() != q.batch() || k.depth() != q.depth() || k.count() == 0 ||
      q.count() % k.count() != 0 || v.shape.part(0, 3) != k.shape.part(0, 3)) {
    fail(ErrorCode::bad_shape,
         "as [batch, heads, length, depth], queries {}, keys {} and values {} do not fit", q.shape,
         k.shape, v.shape);
  }
  const Shape scores{q.batch(), q.count(), q.length(), k.length()};
  const Operand& bias = attention.bias;
  check_broadcasts_to(bias.shape, scores, "the mask");
  if (attention.key_counts) emit_key_count_check(p, attention.key_counts, k.length());
  if (p.offload(attention)) return;

  const bool reads_in_place = q.length() == 1 && k.strides[3] == 1 && v.strides[3] == 1;
  const size_t key_floats = reads_in_place ? 0 : packed_size(p, {q.depth(), k.length()});
  const size_t value_floats = reads_in_place ? 0 : packed_size(p, {k.length(), v.depth()});
  const uint64_t score_floats =
      uint64_t{reads_in_place ? q.count() : std::min(tile_rows, q.length())} * (k.length() + 1);
  // In whole cache lines, so that threads share none.
  const size_t scratch_floats =
      checked_size(static_cast<int64_t>((score_floats + key_floats + value_floats + 15) / 16 * 16));
  const Operand scratch = p.scratch(DataType::float32, {p.threads(), scratch_floats});
  p.step(Attend{
      .batch = q.batch(),
      .heads = q.count(),
      .group = q.count() / k.count(),
      .queries = q.length(),
      .keys = k.length(),
      .depth = q.depth(),
      .value_depth = v.depth(),
      .scale =
          attention.scale != 0 ? attention.scale : 1 / std::sqrt(static_cast<float>(q.depth())),
      .cap = attention.cap,
      .is_causal = attention.is_causal,
      .follows_key_counts = attention.follows_key_counts,
      .bias_repeats = bias.rank() == 0 || bias.shape.back() == 1,
      .reads_in_place = reads_in_place,
      .past = attention.past,
      .window = attention.window,
      .shown_stage = attention.scores_stage,
      .empty_rows = attention.empty_rows,
      .q = HeadRows(q),
      .k = HeadRows(k),
      .v = HeadRows(v),
      .bias = HeadRows(Heads{{bias, scores, broadcast_strides(bias.shape, scores)}}),
      .y = HeadRows(attention.y),
      .shown = attention.scores ? HeadRows(heads_of(attention.scores, 0, "")) : HeadRows(),
      .key_counts = attention.key_counts.address,
      .sinks = attention.sinks.address,
      .scratch = scratch.address,
      .key_floats = key_floats,
      .value_floats = value_floats,
      .scratch_floats = scratch_floats,
  });
}

Heads after_past(Planning& p, size_t input, const Heads& fresh, size_t output) {
  const Operand& past = p.input(input);
  if (!past && !p.wants_output(output)) return fresh;
  if (past && (past.rank() != 4 || without_axis(past.shape, 2) != without_axis(fresh.shape, 2)))
    fail(ErrorCode::bad_shape, "a past of {} cannot be followed by {}", past.shape, fresh.shape);
  const Operand all = past ? appended(p, input, fresh) : dense(p, fresh);
  p.set_output(output, all);
  return heads_of(all, 0, "");
}

Operand mask_as_bias(Planning& p, const Operand& mask, float masked) {
  const Operand bias = p.scratch(DataType::float32, mask.shape);
  emit_where(p, converted(p, mask, DataType::boolean), zero(bias.type),
             scalar(p, masked, bias.type), bias);
  return bias;
}

}  // namespace fourlane
