// The forms of com.microsoft's attention operators that only the full engine has.
#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// Gives a MultiHeadAttention with packed inputs three separate ones.
void unpack_attention_inputs(Translation& t);

// The rotary embedding of the operator Attention, for its queries or keys. `past` and `past_length`
// may be left out.
ValueId rotated_by_position(Translation& t, ValueId x, ValueId past, ValueId past_length);

}  // namespace fourlane::onnx
