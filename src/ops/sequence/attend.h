// Scaled dot-product attention, which every attention operator comes down to. It is float32.
#pragma once

#include "ops/common/copy.h"

namespace fourlane {

using descriptor::Attention;

// Of [batch, heads, length, depth], or of [batch, length, heads x depth] with `count` heads.
Heads heads_of(const Operand& x, size_t count, const char* name);

// A new tensor of `rank`, with heads of this shape.
Heads new_heads(Planning& p, const Shape& shape, size_t rank);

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

// Has the scores at `stage` written to the node's `output`, if that is wanted. The queries and the
// keys must be set by now.
void show_scores(Planning& p, Attention& attention, size_t output, Attention::Scores stage);

// Checks the shapes, and emits the steps.
void emit_attention(Planning& p, const Attention& attention);
// As emit_attention(), into a new `y`, which it returns. That is [batch, heads, queries, depth] for
// `rank` 4, and [batch, queries, heads x depth] for 3.
Operand attended(Planning& p, Attention& attention, size_t rank);

// `fresh` after the past in `input` of the same heads, if that is given. It becomes `output`, if
// wanted.
Heads after_past(Planning& p, size_t input, const Heads& fresh, size_t output);

// The bias that adds `masked` where `mask`, of any type, is 0.
Operand mask_as_bias(Planning& p, const Operand& mask, float masked);

}  // namespace fourlane
