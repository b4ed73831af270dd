#include <algorithm>

#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

void keep_needed(Subgraph& block, std::vector<uint8_t>& is_read) {
  for (const ValueId id : block.outputs) is_read[id] = 1;
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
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
  drop_moved_nodes(block);
}

}  // namespace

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

void remove_dead_nodes(Graph& graph) {
  std::vector<uint8_t> is_read(graph.values.size());
  keep_needed(graph.body, is_read);
  for (ValueId id = 0; id < is_read.size(); ++id) {
    if (is_read[id] == 0) graph.values[id].constant = Tensor();
  }
}

}  // namespace fourlane
