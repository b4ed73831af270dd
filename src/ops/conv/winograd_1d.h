#pragma once

#include "ops/conv/window.h"

namespace fourlane {

// Emits a convolution along one axis by Winograd's method, or returns false if that is not allowed
// or would not pay. `panels` are the weights, packed as filter_packing() has them.
bool emit_winograd_1d(Planning& p, const descriptor::Convolution& conv, const Operand& panels);

}  // namespace fourlane
