#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {

// The second factor is packed anyway, from any strides. The first needs its rows in one piece.
void fold_transposes(Graph& graph) {
  Producers producers(graph);
  for_each_subgraph(graph.body, [&](Subgraph& block) {
    producers.enter(block);
    for (Node& node : block.nodes) {
      if (!node.is("MatMul") && !node.is("fourlane.MatMul")) continue;
      for (size_t i = 0; i < 2 && graph.values[node.output()].type == DataType::float32; ++i) {
        const Node* const transpose = producers.find_private(node.inputs[i], "Transpose");
        if (transpose == nullptr || graph.constant(transpose->inputs[0])) continue;
        const Integers& order = transpose->attributes.integers("perm");
        // Against constant weights, dense rows make one large product instead of many small ones.
        if (order.empty() ||
            (i == 0 && (!keeps_last_axis(*transpose) || graph.constant(node.inputs[1]))))
          continue;
        node.op = fused_form(graph, node.op);
        node.attributes.set_integers(i == 0 ? "a_order" : "b_order", order);
        node.inputs[i] = transpose->inputs[0];
      }
    }
  });
}

}  // namespace fourlane
