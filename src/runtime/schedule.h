#pragma once

#include "graph/graph.h"

namespace fourlane {

struct ScheduledNode;

// The nodes of a subgraph that some outputs need, and where each value is last read. It holds for
// any shapes.
struct Schedule {
  std::vector<ScheduledNode> nodes;
  ValueIds outputs;
  // The subgraph's own values that last to its end, each once. Its own are its inputs, what its
  // nodes produce, and for a branch, what nothing reads after the If.
  ValueIds dying_at_end;
};

struct ScheduledNode {
  const Node* node;
  // The subgraph's own values that nothing reads after this node.
  ValueIds dying;
  std::vector<Schedule> subgraphs;
  // For a loop: the values of enclosing subgraphs that its body reads, each once.
  ValueIds captures;
  // For a loop: it tells apart the loops of the graph, or those of one loop's body.
  size_t loop_number = 0;
};

// `is_read` receives a flag for each value of the graph.
Schedule make_schedule(const Graph& graph, const ValueIds& outputs, std::vector<uint8_t>& is_read);

}  // namespace fourlane
