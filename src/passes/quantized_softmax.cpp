// QuantizeLinear(Softmax(DequantizeLinear(x))) becomes one node on 8-bit values.
#include "passes/passes.h"
#include "passes/quantization.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

bool fuse(Rewriter& r, const Node& node) {
  const std::optional<Quantization> to = quantizes_to(r.graph(), node);
  if (!to) return false;
  // With another reader the float softmax would have to run as well.
  const Node* const softmax = r.single_use_producer(node.inputs[0]);
  if (softmax == nullptr || !softmax->op->has(Trait::softmax)) return false;
  const Node* const dequantize = r.producer(softmax->inputs[0]);
  const std::optional<Quantization> from = dequantizes_from(r.graph(), dequantize);
  if (!from || from->type != to->type) return false;

  Node fused = *softmax;
  // The input's zero point is left out, since a softmax ignores an offset.
  fused.inputs = {dequantize->inputs[0], dequantize->inputs[1], no_value, node.inputs[1],
                  to->zero_point_value(r.builder())};
  fused.outputs = node.outputs;
  r.add(std::move(fused), softmax->op->quantized_form);
  return true;
}

}  // namespace

void fuse_quantized_softmax(Graph& graph) { Rewriter::run(graph, fuse); }

}  // namespace fourlane
