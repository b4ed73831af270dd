#pragma once

#include "graph/graph.h"

namespace fourlane {

struct ScheduledNode;

// The nodes of a subgraph that some outputs need, and where each value is last read. It holds for
// any shapes.
struct Schedule {
  std::vector<ScheduledNode> nodes;
  ValueIds outputs;
  // The outputs that the subgraph itself produces, each once.
  ValueIds own_outputs;
};

struct ScheduledNode {
  const Node* node;
  // Values of the same subgraph that nothing reads after this node.
  ValueIds dying;
  std::vector<Schedule> subgraphs;
};

// `is_read` receives a flag for each value of the graph.
Schedule make_schedule(const Graph& graph, const ValueIds& outputs, std::vector<uint8_t>& is_read);

}  // namespace fourlane
