#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// The rest of com.microsoft's Attention, once its input is `projected` into queries, keys and
// values. The last four may be left out.
void lower_projected_attention(Translation& t, ValueId projected, ValueId mask, ValueId past,
                               ValueId attention_bias, ValueId past_length);

// Asks for the full engine if a MultiHeadAttention or a GroupQueryAttention has a rare form, and
// gives the node to the operator for that form.
void choose_attention_form(Translation& t);

}  // namespace fourlane::onnx
