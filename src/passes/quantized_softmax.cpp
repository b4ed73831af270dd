#include "passes/coding.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

bool fuse(Rewriter& r, const Node& node) {
  const std::optional<Quantization> to =
      node.is("QuantizeLinear") ? constant_quantization(r.graph(), &node) : std::nullopt;
  // With another reader the float softmax would have to run as well.
  const Node* const softmax = to ? r.private_producer(node.inputs[0]) : nullptr;
  if (softmax == nullptr || !(softmax->is("Softmax") || softmax->is("LogSoftmax"))) return false;
  const Node* const dequantize = r.producer(softmax->inputs[0], "DequantizeLinear");
  const std::optional<Quantization> from = constant_quantization(r.graph(), dequantize);
  if (!from || !to || from->type != to->type) return false;
  Node fused = *softmax;
  fused.inputs = {dequantize->inputs[0], dequantize->inputs[1], no_value, node.inputs[1],
                  to->zero_point_value(r.builder())};
  fused.outputs = node.outputs;
  r.add(fused, std::string("ai.fourlane.Quantized") + softmax->op->name);
  return true;
}

}  // namespace

void fuse_quantized_softmax(Graph& graph) { Rewriter::run(graph, fuse); }

}  // namespace fourlane
