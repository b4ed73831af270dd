#pragma once

#include "graph/builder.h"
#include "graph/operator.h"

namespace fourlane {

// Walks every node in order, for a rewrite that adds nodes as it goes.
class Rewriter {
 public:
  // `visit` returns true if it has made other nodes give the outputs of this one.
  using Visit = bool(Rewriter&, const Node&);
  static void run(Graph& graph, Visit* visit);

  Graph& graph() const { return graph_; }
  // Its nodes come before the one being visited, and count as coming from that one.
  Builder& builder() { return builder_; }
  // Adds a node whose outputs have their types already, and whose operator is that of this name.
  void add(Node node, std::string_view op_name = {});
  // Later nodes of the block read `other` instead of `id`.
  void prefer(ValueId id, ValueId other);

  // The earlier node of the block that gives `id`, or null.
  const Node* producer(ValueId id);
  const Node* producer(ValueId id, std::string_view op_name);
  // As producer(), and only if one node reads the value, once.
  const Node* private_producer(ValueId id, std::string_view op_name = {});
  DataType type(ValueId id) const { return graph_.values[id].type; }

 private:
  explicit Rewriter(Graph& graph)
      : graph_(graph), builder_(graph, fresh_), reads_(count_reads(graph)) {}

  void rewrite(Subgraph& block, Visit* visit);
  void take_fresh_nodes();

  Graph& graph_;
  Subgraph fresh_;
  Builder builder_;
  std::vector<uint32_t> reads_;
  // A deque, so that a producer stays where it is.
  std::deque<Node> done_;
  std::vector<const Node*> producers_;
  ValueIds preferred_;
};

}  // namespace fourlane
