#include "passes/placement.h"

namespace fourlane {
namespace {

void place(const Graph& graph, const Device& device, Subgraph& subgraph) {
  for (Node& node : subgraph.nodes) {
    const Primitive primitive = node.op->primitive;
    node.on_device = primitive != Primitive::none && node.output() != no_value &&
                     device.supports(primitive, graph.values[node.output()].type);
    // A subgraph without inputs may be planned in its node's place: it is a branch, or the nodes
    // that a fused one falls back to.
    for (Subgraph& inner : node.subgraphs) {
      if (inner.inputs.empty()) place(graph, device, inner);
    }
  }
}

}  // namespace

void place_nodes(Graph& graph, const Device& device) { place(graph, device, graph.body); }

}  // namespace fourlane
