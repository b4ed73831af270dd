#pragma once

#include "fourlane.h"
#include "graph/graph.h"

namespace fourlane {

// A builder keeps its weights as they came. A trainer's models would add a packed copy of a frozen
// float matrix, and one of its transpose for the backward pass. This lets their products read the
// builder's own instead, which is slower for few rows. So it does that only in a quantized model,
// or in a large one that is not built for inference. Unless it is for inference, it does the same
// with 4-bit weights behind a DequantizeLinear. It comes before compile().
void read_matrices_in_place(Graph& graph, const ModelOptions& options, bool is_for_inference);

}  // namespace fourlane
