#pragma once

#include <span>

#include "base/byte_source.h"
#include "graph/graph.h"

namespace fourlane::onnx {

// Writes a graph in standard form. Values keep their `names`, but for those that outputs take. If
// it throws, `sink` has not been called.
void write_model(const Graph& graph, std::span<const NamedValue> names, const ByteSink& sink);

}  // namespace fourlane::onnx
