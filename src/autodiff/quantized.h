#pragma once

#include "autodiff/rule.h"

namespace fourlane::autodiff {

// Adds a DequantizeLinear with these inputs that constant folding leaves alone. So the floats exist
// only while the gradient of the current node needs them.
ValueId dequantized_in_each_run(Backward& backward, ValueIds inputs, const Attributes& attributes);

}  // namespace fourlane::autodiff
