#pragma once

#include "graph/planning.h"

namespace fourlane {

// Runs the nodes whose inputs are constants, and frees each constant when its last reader has
// run, so that raw and packed weights are never all in memory together.
void fold_constants(Graph& graph, const kernels::KernelSet& kernels);

}  // namespace fourlane
