// Reductions that other operators build on. They take any number type.
#pragma once

#include "ops/common/wide.h"

namespace fourlane {

// One step of a reduction. A NaN passes.
Wide combine(kernels::Reduction reduction, Domain domain, Wide a, Wide b);
// The result for an empty axis.
Wide identity(kernels::Reduction reduction, DataType type);

// A scratch tensor [view.outer, view.inner].
Operand reduced(Planning& p, kernels::Reduction reduction, const Operand& x,
                const kernels::AxisView& view);

}  // namespace fourlane
