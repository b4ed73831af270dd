// Lets a MatMul choose the kernels that do not pack, by the attribute "direct". Those round their
// sums otherwise, so without this pass a result does not depend on whether the weights are packed.
#include "graph/operator.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"

namespace fourlane {

void allow_direct_products(Graph& graph) {
  for_each_subgraph(graph.body, [](Subgraph& subgraph) {
    for (Node& node : subgraph.nodes) {
      if (node.op->has(Trait::takes_transposes) && !node.on_device)
        node.attributes.set_integer("direct", 1);
    }
  });
}

}  // namespace fourlane
