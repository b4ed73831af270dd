#pragma once

#include "plan/planning.h"

namespace fourlane {

void emit_normalization(Planning& p, const descriptor::Normalization& norm);

// Divides each row of `x` by its root mean square, and multiplies it by `scale`, which is one row.
Operand rms_normalized(Planning& p, const Operand& x, const Operand& scale, float epsilon);

}  // namespace fourlane
