#pragma once

#include "onnx/translate.h"

namespace fourlane::onnx {

// The rest of com.microsoft's Attention, once its input is `projected` into queries, keys and
// values. The last three may be left out.
void lower_projected_attention(Translation& t, ValueId projected, ValueId mask, ValueId past,
                               ValueId attention_bias);

}  // namespace fourlane::onnx
