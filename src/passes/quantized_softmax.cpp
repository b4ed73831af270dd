#include <cmath>

#include "graph/builder.h"
#include "graph/operator.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

// Whether a DequantizeLinear or a QuantizeLinear has one constant scale that the kernel takes, and
// one constant zero point or none.
bool has_plain_parameters(const Graph& graph, const Node& node) {
  const Tensor& scale = graph.constant(node.input(1));
  const Tensor& zero_point = graph.constant(node.input(2));
  if (node.input(2) != no_value && (!zero_point || zero_point.shape().elements() != 1))
    return false;
  if (!scale || scale.type() != DataType::float32 || scale.shape().elements() != 1) return false;
  const float value = scale.elements<float>()[0];
  return value > 0 && std::isfinite(value * 255);
}

void fuse_in(Graph& graph, Block& block, const std::vector<uint32_t>& reads,
             std::vector<const Node*>& producers) {
  const auto producer = [&](const Node* reader) {
    return reader != nullptr && reader->input(0) != no_value ? producers[reader->input(0)]
                                                             : nullptr;
  };
  for (Node& node : block.nodes) {
    if (node.output() != no_value) producers[node.output()] = &node;
    if (!node.is("QuantizeLinear")) continue;
    const Node* softmax = producer(&node);
    const Node* dequantize = producer(softmax);
    // With another reader the float softmax would have to run as well.
    if (dequantize == nullptr || !dequantize->is("DequantizeLinear") ||
        !(softmax->is("Softmax") || softmax->is("LogSoftmax")) || reads[softmax->output()] != 1) {
      continue;
    }
    const DataType type = graph.values[node.output()].type;
    if ((only(type) & types::bytes) == 0 || graph.values[dequantize->inputs[0]].type != type ||
        !has_plain_parameters(graph, *dequantize) || !has_plain_parameters(graph, node)) {
      continue;
    }
    // The kernel's default zero point is not that of QuantizeLinear.
    const ValueId zero_point =
        node.input(2) != no_value ? node.input(2) : Builder(graph, block).integer(0);
    node.inputs = {dequantize->inputs[0], dequantize->inputs[1], no_value, node.inputs[1],
                   zero_point};
    node.op = graph.registry->find(std::string("ai.fourlane.Quantized") + softmax->op->name);
    node.attributes = softmax->attributes;
    node.origin = softmax->origin;
  }
}

}  // namespace

void fuse_quantized_softmax(Graph& graph) {
  const std::vector<uint32_t> reads = count_reads(graph);
  std::vector<const Node*> producers(graph.values.size());
  for_each_block(graph.body, [&](Block& block) { fuse_in(graph, block, reads, producers); });
}

}  // namespace fourlane
