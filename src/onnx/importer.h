#pragma once

#include "base/byte_source.h"
#include "graph/graph.h"

namespace fourlane::onnx {

// Fills an empty graph, whose registry is set, from an ONNX file. Only what the outputs need is
// read. If the engine lacks anything of that, one `unsupported` error lists it all.
//
// With `names`, the graph is for building on: it lists the values in the order of their first use,
// and a float32 input that has a default becomes a constant, which can train.
void import_model(ByteSource& source, const ExternalData& external_data, Graph& graph,
                  std::vector<NamedValue>* names = nullptr);

}  // namespace fourlane::onnx
