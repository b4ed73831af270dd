#pragma once

#include "ops/loops.h"

namespace fourlane {

// Rounds float32 `steps` in place, ties to even, adds the zero point and saturates to `type`.
// The zero point broadcasts, and may be absent.
Operand to_codes(Planning& p, const Operand& steps, const Operand& zero_point, DataType type);

}  // namespace fourlane
