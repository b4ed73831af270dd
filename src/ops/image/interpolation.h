// What resizing and sampling share: a result is a weighted sum of rows.
#pragma once

#include "kernels/portable/image/sample.h"
#include "ops/common/wide.h"

namespace fourlane {

// Interpolation works in float32 where that holds every value of `type`, and else in float64.
DataType working_type(DataType type);
// Back from the working type. Integers are rounded to the nearest, and saturate.
Operand from_working_type(Planning& p, const Operand& y, DataType type);

// Emits the whole of a mix whose taps are known while planning. `y` is dense and has a working
// type. `x` has that type too, or else wide rows of bytes. If there is a `second` mix, it takes
// each row that the first makes as one of its planes, while that is in the cache.
void emit_mix(Planning& p, const Operand& x, const Operand& y, kernels::portable::Mix first,
              const kernels::portable::Mix& second = {});

}  // namespace fourlane
