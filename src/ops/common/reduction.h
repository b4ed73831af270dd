// Reductions that other operators build on. They take any number type.
#pragma once

#include "ops/common/wide.h"

namespace fourlane {

// A scratch tensor [view.outer, view.inner].
Operand reduced(Planning& p, kernels::Reduction reduction, const Operand& x,
                const kernels::AxisView& view);

// Kernels are slow where both the axis and what follows it are short, or where what follows is
// narrow. This returns `x`, or a copy whose lines are laid out better: side by side if they have at
// most `short_length` elements, and otherwise as rows. The lines keep their order, and `view`
// changes to suit the result.
Operand with_wide_lines(Planning& p, const Operand& x, kernels::AxisView& view,
                        size_t short_length);

// `x`, as int32 if its elements are narrower.
Operand widened_to_32_bits(Planning& p, const Operand& x);

}  // namespace fourlane
