#include <map>

#include "fourlane.h"
#include "onnx/functions.h"
#include "ops/registry.h"

namespace fourlane {
namespace {

using Operators = std::map<std::string, Outline::Operator>;

void count_nodes(const onnx::GraphProto& graph, onnx::Functions& functions, Operators& found) {
  for (const onnx::NodeProto& node : graph.nodes) {
    const std::string name = onnx::full_type(node);
    Outline::Operator& entry = found[name];
    if (entry.count++ == 0) entry.name = name;
    entry.is_supported = entry.is_supported || onnx::is_builtin(builtin_operators(), node) ||
                         functions.find(node) != nullptr;
    for (const onnx::GraphProto& inner : node.graphs) count_nodes(inner, functions, found);
  }
}

Port port_of(const onnx::ValueInfo& info) {
  Port port = info.port;
  port.type = named_type(info.element_type);
  return port;
}

}  // namespace

Outline read_outline(ByteSource& onnx) {
  onnx::File file(onnx);
  const onnx::ModelProto model = onnx::read_model(file);
  onnx::Functions functions(builtin_operators(), model);
  Operators found;
  count_nodes(model.graph, functions, found);
  for (const onnx::FunctionProto& function : model.functions)
    count_nodes(function.body, functions, found);

  Outline outline{.opset = model.opset,
                  .external_files = model.external_files.names(),
                  .metadata = model.metadata};
  for (auto& [name, entry] : found) outline.operators.push_back(std::move(entry));
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    Port& port = outline.inputs.emplace_back(port_of(input));
    for (const onnx::StoredTensor& stored : model.graph.initializers)
      port.has_default = port.has_default || stored.name == port.name;
  }
  for (const onnx::ValueInfo& output : model.graph.outputs)
    outline.outputs.push_back(port_of(output));
  return outline;
}

}  // namespace fourlane
