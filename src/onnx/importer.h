#pragma once

#include "base/byte_source.h"
#include "graph/graph.h"

namespace fourlane::onnx {

// Fills an empty graph, whose registry is set, from an ONNX file. Only what the outputs need is
// read. If the engine lacks anything of that, one `unsupported` error lists it all.
void import_model(ByteSource& source, const ExternalData& external_data, Graph& graph);

}  // namespace fourlane::onnx
