// The names of a file's values, and which of them are parameters.
#pragma once

#include "base/byte_source.h"
#include "graph/graph.h"

namespace fourlane::onnx {

// The doc_string of each parameter in a file that Fourlane has written. Other files do not say
// which initializers are meant to train, so that is told from their use.
inline constexpr std::string_view parameter_mark = "fourlane.parameter";

// As import_model(), for a graph to build on. Returns its values in the order of their first use.
std::vector<NamedValue> import_with_names(ByteSource& source, const ExternalData& external_data,
                                          Graph& graph);

}  // namespace fourlane::onnx
