// Lets convolutions and pooling choose the planar kernels, by the attribute "planar". Those add up
// some windows in another order.
//
// Transpose(operator(Transpose(x))), as move_channels_last leaves a lone one, also becomes the
// operator itself. Once it knows the sizes, it either stays planar or makes the same two
// transposes.
#include "graph/product_inputs.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

bool may_be_planar(const Node& node) {
  const Primitive primitive = node.op->primitive;
  return !node.on_device && (primitive == Primitive::convolution ||
                             primitive == Primitive::pooling || node.is("fourlane.SumPool"));
}

bool drop_transposes(Rewriter& r, const Node& node) {
  if (!node.is("Transpose") || node.on_device) return false;
  const Node* const window = r.single_use_producer(node.inputs[0]);
  if (window == nullptr || !may_be_planar(*window) || !window->channels_last ||
      window->input(residual) != no_value)
    return false;
  const Node* const transpose = r.single_use_producer(window->inputs[0], "Transpose");
  if (transpose == nullptr || transpose->on_device) return false;
  Node planar = *window;
  planar.inputs[0] = transpose->inputs[0];
  planar.outputs = node.outputs;
  planar.channels_last = false;
  r.add(std::move(planar));
  return true;
}

}  // namespace

void allow_planar(Graph& graph) {
  for_each_subgraph(graph.body, [](Subgraph& subgraph) {
    for (Node& node : subgraph.nodes) {
      if (may_be_planar(node)) node.attributes.set_integer("planar", 1);
    }
  });
  Rewriter::run(graph, drop_transposes);
}

}  // namespace fourlane
