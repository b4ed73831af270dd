#pragma once

#include "plan/planning.h"

namespace fourlane {

// The positions of `length` tokens, counted on from each of the int64 `starts`. Their last axis, if
// they have one, has size 1.
Operand token_positions(Planning& p, const Operand& starts, size_t length);

}  // namespace fourlane
