// What the common forms of MultiHeadAttention and GroupQueryAttention share with those that only
// the full engine has.
#pragma once

#include "graph/sequence_inputs.h"
#include "ops/sequence/attend.h"

namespace fourlane {

namespace multi_head {

enum Input : uint8_t {
  queries,
  keys,
  values,
  bias,
  mask,
  attention_bias,
  past_keys,
  past_values,
  past_length,
  cache_indirection,
};

// As after_past(), where the past is a buffer of which only `past_length` rows are in use.
Heads in_shared_buffer(Planning& p, size_t input, const Heads& fresh, size_t output);

}  // namespace multi_head

namespace grouped {

// A cache that takes less room, since it is quantized, or holds only the latest tokens, or both.
void infer_compact_cache(Inference& inference);
// Joins the new keys and values in `attention` to such a cache, and sets the presents.
void use_compact_cache(Planning& p, Attention& attention, size_t total);

}  // namespace grouped

}  // namespace fourlane
