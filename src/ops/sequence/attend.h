// Scaled dot-product attention, which every attention operator comes down to. It is float32.
#pragma once

#include "ops/common/copy.h"

namespace fourlane {

// A tensor seen as [batch, heads, length, depth], wherever its axes lie.
struct Heads : View {
  size_t batch() const { return shape[0]; }
  size_t count() const { return shape[1]; }
  size_t length() const { return shape[2]; }
  size_t depth() const { return shape[3]; }

  // Some of the heads.
  Heads part(size_t first, size_t count) const;
};

// Of [batch, heads, length, depth], or of [batch, length, heads x depth] with `count` heads.
Heads heads_of(const Operand& x, size_t count, const char* name);

// What a step needs of Heads.
struct HeadRows {
  Address address;
  size_t batch_stride = 0, head_stride = 0, row_stride = 0, column_stride = 0;

  HeadRows() = default;
  explicit HeadRows(const Heads& heads);

  // Null for the default.
  float* row(const StepContext& context, size_t n, size_t head, size_t i = 0) const {
    return context.optional(address, n * batch_stride + head * head_stride + i * row_stride);
  }
};

// How far the scores have come.
enum class Stage : uint8_t { product, capped, masked, weights };

// The weights of a query that sees no key.
enum class EmptyRows : uint8_t {
  zero,
  not_a_number,  // As a plain softmax gives.
  zero_for_nan,  // As a softmax whose NaNs are replaced, whatever their cause.
};

struct Attention {
  // Several query heads may share each head of keys and values. A query's elements are adjacent.
  Heads queries, keys, values;
  // 0 stands for 1 / sqrt(depth), and for no cap.
  float scale = 0;
  float cap = 0;
  // Added to the scores. It broadcasts to [batch, heads, queries, keys].
  Operand bias;
  // An int64 for each of the batch: the keys past that count are padding.
  Operand key_counts;

  // With `is_causal`, query i sees the keys up to i + past, and at most `window` of them.
  bool is_causal = false;
  size_t past = 0;
  size_t window = SIZE_MAX;
  // Whether the queries are instead the last of each one's key count.
  bool follows_key_counts = false;

  EmptyRows empty_rows = EmptyRows::zero;

  // A score for each head that takes part in the softmax, but has no value.
  Operand sinks;
  // The node's output that receives the scores, and at which stage.
  size_t scores_output = SIZE_MAX;
  Stage scores_stage = Stage::product;
};

// The result is [batch, heads, queries, depth] for `rank` 4, and [batch, queries, heads x depth]
// for 3.
Operand attended(Planning& p, const Attention& attention, size_t rank);
// As attended(), into heads of the right shape whose elements are adjacent.
void emit_attention(Planning& p, const Attention& attention, const Heads& y);

// `fresh` after the past in `input` of the same heads, if that is given. It becomes `output`, if
// wanted.
Heads after_past(Planning& p, size_t input, const Heads& fresh, size_t output);

// The bias that adds `masked` where `mask`, of any type, is 0.
Operand mask_as_bias(Planning& p, const Operand& mask, float masked);

// Turns the first 2 x `pairs` elements of each head by the angles of `cos` and `sin`, which
// are [batch or 1, length, pairs]. The result is laid out as a tensor of `rank`.
Heads rotated(Planning& p, const Heads& x, const Operand& cos, const Operand& sin,
              bool is_interleaved, size_t rank);

}  // namespace fourlane
