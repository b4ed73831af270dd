// A rewrite is a rule: a function that is shown each node in turn, looks back at the nodes that
// give its inputs, and may add nodes that give the same outputs at less cost. For a worked example,
// see docs/adding-a-rewrite.md.
#pragma once

#include <functional>

#include "graph/builder.h"
#include "graph/operator.h"

namespace fourlane {

class Rewriter {
 public:
  // Returns true if the nodes that it added give all the outputs of `node`, which is then dropped.
  // The earlier nodes of the pattern stay, and are removed later if nothing else reads them.
  using Rule = std::function<bool(Rewriter&, const Node& node)>;
  enum class Direction : uint8_t { forward, backward };

  // Shows the rule each node once, in branches and loop bodies too, but not those that it adds.
  static void run(Graph& graph, const Rule& rule, Direction direction = Direction::forward);

  // Looking at the graph.

  Graph& graph() const { return graph_; }
  DataType type(ValueId id) const;
  int rank(ValueId id) const;
  // Empty unless `id` is a constant.
  const Tensor& constant(ValueId id) const { return graph_.constant(id); }
  // How often the value was read when the pass began. Being an output of the graph counts.
  uint32_t reads(ValueId id) const { return id < reads_.size() ? reads_[id] : 0; }

  // The node that gives `id`. It is null if that node is not in the current subgraph, or is not of
  // the operator that is named. A node that a rule adds is found once that call has returned.
  const Node* producer(ValueId id, const char* op_name = nullptr) const;
  // The same, but null unless the value is read just once. Use it for a node that the rewrite
  // absorbs, which would otherwise be computed twice.
  const Node* single_use_producer(ValueId id, const char* op_name = nullptr) const;

  // Changing it. New nodes go before the current one.

  // Checks its nodes and infers their outputs. Errors will speak of them as of the current node.
  Builder& builder() { return builder_; }
  // Adds a node unchecked, such as an altered copy of another, so its outputs must have their types
  // already. If an operator is named, that replaces the node's own.
  void add(Node node, const char* op_name = nullptr);
  // A new value of this type with the rank of `id`, to be the output of such a node.
  ValueId add_value_like(ValueId id, DataType type) { return graph_.add_value(type, rank(id)); }
  // Removes the producer of `id` and returns it, for a rule that moves it into a fused node.
  Node take_producer(ValueId id);
  // Lets the nodes that are still to be shown read `other` in place of `id`. Something must still
  // give `id`, which may be an output of the graph, or be read within a branch.
  void redirect(ValueId id, ValueId other);

 private:
  explicit Rewriter(Graph& graph)
      : graph_(graph), builder_(graph, pending_), reads_(count_reads(graph)) {}

  void rewrite(Subgraph& subgraph, const Rule& rule, Direction direction);
  void set_producer(const ValueIds& outputs, Node* node);

  Graph& graph_;
  // What the current call of the rule has added.
  Subgraph pending_;
  Builder builder_;
  // These three are indexed by value.
  std::vector<uint32_t> reads_;
  std::vector<Node*> producers_;
  ValueIds redirects_;
};

}  // namespace fourlane
