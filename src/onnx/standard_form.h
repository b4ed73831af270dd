#pragma once

#include "graph/graph.h"

namespace fourlane::onnx {

// Rewrites a graph so that it has only the operators and attributes of ONNX, from opset 21 on. The
// graph must not have been optimized, and afterwards it can only be written: its constants are
// packed as in a file. Throws `unsupported` for a node that has no such form.
void to_standard_form(Graph& graph);

}  // namespace fourlane::onnx
