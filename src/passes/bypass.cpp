#include "passes/passes.h"

namespace fourlane {

void bypass(Graph& graph, bool (*passes_on)(const Node&)) {
  ValueIds sources(graph.values.size(), no_value);
  const auto redirect = [&](ValueIds& ids) {
    for (ValueId& id : ids) {
      if (id != no_value && sources[id] != no_value) id = sources[id];
    }
  };
  for (Node& node : graph.body.nodes) {
    redirect(node.inputs);
    if (passes_on(node)) sources[node.output()] = node.inputs[0];
  }
  redirect(graph.body.outputs);
}

}  // namespace fourlane
