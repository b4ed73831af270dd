// Gradient checkpointing: a step drops activations, and computes them again for the backward pass.
#pragma once

#include "graph/graph.h"

namespace fourlane {

// `step` is compiled, its first output is the loss, and its live inputs are the weights that train.
// The same fused nodes run twice, so no result changes by a bit.
//
// The forward pass is cut into segments, where few values pass. A plan keeps the activations of the
// first segments, as far as they fit a budget, so a small step recomputes nothing.
void recompute_activations(Graph& step);

}  // namespace fourlane
