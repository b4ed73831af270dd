#pragma once

#include "plan/planning.h"

namespace fourlane {

// As converted(), from numbers to strings. Floats get 8 significant digits, as in onnxruntime.
Operand formatted(Planning& p, const Operand& x);
// As converted(), from strings to numbers. What follows a number in its string is ignored.
Operand parsed(Planning& p, const Operand& x, DataType type);

}  // namespace fourlane
