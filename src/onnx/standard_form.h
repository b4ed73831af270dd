#pragma once

#include "graph/graph.h"

namespace fourlane::onnx {

// Rewrites a graph that has not been optimized in the operators and attributes that a file of
// opset 21 or later may have. It is then fit only for writing. What has no such form is
// `unsupported`.
void to_standard_form(Graph& graph);

}  // namespace fourlane::onnx
