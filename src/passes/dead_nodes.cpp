#include <algorithm>

#include "passes/passes.h"

namespace fourlane {
namespace {

// Goes from the end, so that all of a node's readers have been judged before it is.
void keep_needed(Subgraph& subgraph, std::vector<uint8_t>& is_read) {
  for (const ValueId id : subgraph.outputs) is_read[id] = 1;
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    const auto is_needed = [&](ValueId id) { return id != no_value && is_read[id] != 0; };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) {
      node->op = nullptr;
      continue;
    }
    for (Subgraph& inner : node->subgraphs) keep_needed(inner, is_read);
    for (const ValueId id : node->inputs) {
      if (id != no_value) is_read[id] = 1;
    }
  }
  std::erase_if(subgraph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace

void remove_dead_nodes(Graph& graph) {
  std::vector<uint8_t> is_read(graph.values.size());
  keep_needed(graph.body, is_read);
  for (ValueId id = 0; id < is_read.size(); ++id) {
    if (is_read[id] == 0) graph.values[id].constant = Tensor();
  }
}

}  // namespace fourlane
