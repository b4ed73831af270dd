// The names of a file's values, and which of them are parameters.
#pragma once

#include "onnx/importer.h"

namespace fourlane::onnx {

// The doc_string of each parameter in a file that Fourlane has written. Other files do not say
// which initializers are meant to train, so that is told from their use.
inline constexpr std::string_view parameter_mark = "fourlane.parameter";

// As import_model(), and returns the graph's values in the order of their first use.
std::vector<NamedValue> import_with_names(ByteSource& source, const ExternalData& external_data,
                                          Graph& graph, Defaults defaults);

// The names of nodes, each with the path of the PyTorch module that it came from. torch.export
// keeps that in a node's metadata, where the older exporter put it into the name.
std::vector<MetadataEntry> read_scopes(ByteSource& source);

}  // namespace fourlane::onnx
