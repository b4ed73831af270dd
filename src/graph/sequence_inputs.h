// The positions of inputs that an operator and its gradient both read.
#pragma once

#include <cstdint>

// RNN, GRU and LSTM.
namespace fourlane::recurrent {

enum Input : uint8_t {
  data,
  input_weights,
  recurrent_weights,
  biases,
  lengths,
  initial_hidden,
  initial_cell,
  peepholes,
};

}  // namespace fourlane::recurrent

// com.microsoft's GroupQueryAttention.
namespace fourlane::grouped {

enum Input : uint8_t {
  queries,
  keys,
  values,
  past_keys,
  past_values,
  last_positions,  // seqlens_k: the position of each sequence's last token.
  total_length,
  cos,
  sin,
  position_ids,
  attention_bias,
  sinks,
  key_scale,
  value_scale,
  query_norm,
  key_norm,
  end,
};

}  // namespace fourlane::grouped
