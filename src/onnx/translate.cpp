#include "onnx/translate.h"

#include "base/fail.h"
#include "graph/operator.h"

namespace fourlane::onnx {
namespace {

const Lowering* find_lowering(std::string_view op_type) {
  for (const Lowering& lowering : lowerings()) {
    if (lowering.op_type == op_type) return &lowering;
  }
  return nullptr;
}

void check(const Lowering& lowering, Node& node) {
  node.attributes.check(lowering.attributes);
  for (size_t i = 0; i < lowering.required_inputs; ++i) {
    if (node.input(i) == no_value) fail(ErrorCode::bad_model, "input {} is missing", i);
  }
  if (node.inputs.size() > lowering.most_inputs || node.outputs.size() > lowering.most_outputs) {
    fail(ErrorCode::bad_model, "it has {} inputs and {} outputs, but takes at most {} and {}",
         node.inputs.size(), node.outputs.size(), lowering.most_inputs, lowering.most_outputs);
  }
}

}  // namespace

bool can_translate(const Registry& registry, std::string_view op_type) {
  if (op_type.starts_with(Registry::internal_prefix)) return false;
  return registry.find(op_type) != nullptr || find_lowering(op_type) != nullptr;
}

void translate(Translation& translation) {
  upgrade(translation);
  Node& node = translation.node;
  while (!node.outputs.empty() && node.outputs.back() == no_value) node.outputs.pop_back();
  if (const Lowering* lowering = find_lowering(translation.op_type)) {
    check(*lowering, node);
    return lowering->lower(translation);
  }
  const ValueIds outputs = node.outputs;
  node.op = translation.builder.graph().registry->find(translation.op_type);
  translation.builder.add(std::move(node));
  node = Node();
  node.outputs = outputs;
}

}  // namespace fourlane::onnx
