#pragma once

#include "plan/planning.h"

namespace fourlane {

// Whether a DequantizeLinear of constant weights runs, or is left for the rewrites to find.
enum class QuantizedWeights : uint8_t { expand, keep };

// Runs the nodes whose inputs are constants, and frees each constant when its last reader has
// run, so that raw and packed weights are never all in memory together.
void fold_constants(Graph& graph, const kernels::KernelSet& kernels, QuantizedWeights quantized);

}  // namespace fourlane
