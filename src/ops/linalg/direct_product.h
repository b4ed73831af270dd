// Matrix products that read the second factor where it lies. Packing it would cost more than it
// saves where it is read only a few times, or is much narrower than a panel.
#pragma once

#include "kernels/portable/matrix.h"
#include "ops/linalg/matmul.h"

namespace fourlane {

// Emits y = a b in float32, if the sizes suit. Otherwise it emits nothing and returns false.
bool emit_direct_product(Planning& p, const Batch& batch, Address a, const View& b,
                         const Operand& y);

// The same for any sizes and the kernel's type. Each row of `b` must be in one piece.
void emit_portable_product(Planning& p, kernels::portable::MultiplyKernel* kernel,
                           const Batch& batch, Address a, const View& b, const Operand& y);

}  // namespace fourlane
