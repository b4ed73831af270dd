#include "passes/rewriter.h"

#include <utility>

#include "passes/passes.h"

namespace fourlane {

void Rewriter::run(Graph& graph, Visit* visit) {
  Rewriter rewriter(graph);
  for_each_subgraph(graph.body, [&](Subgraph& block) { rewriter.rewrite(block, visit); });
}

void Rewriter::rewrite(Subgraph& block, Visit* visit) {
  for (Node& node : std::exchange(block.nodes, {})) {
    for (ValueId& id : node.inputs) {
      if (id < preferred_.size() && preferred_[id] != no_value) id = preferred_[id];
    }
    builder_.set_origin(node.origin);
    if (!visit(*this, node)) add(std::move(node));
  }
  take_fresh_nodes();
  for (Node& node : done_) {
    for (const ValueId id : node.outputs) {
      if (id != no_value) producers_[id] = nullptr;
    }
    block.nodes.push_back(std::move(node));
  }
  done_.clear();
}

void Rewriter::add(Node node, std::string_view op_name) {
  if (!op_name.empty()) node.op = graph_.registry->find(op_name);
  fresh_.nodes.push_back(std::move(node));
}

void Rewriter::prefer(ValueId id, ValueId other) {
  preferred_.resize(graph_.values.size(), no_value);
  preferred_[id] = other;
  if (other < reads_.size() && id < reads_.size()) reads_[other] += reads_[id];
}

void Rewriter::take_fresh_nodes() {
  producers_.resize(graph_.values.size());
  for (Node& fresh : fresh_.nodes) {
    const Node& node = done_.emplace_back(std::move(fresh));
    for (const ValueId id : node.outputs) {
      if (id != no_value) producers_[id] = &node;
    }
  }
  fresh_.nodes.clear();
}

const Node* Rewriter::producer(ValueId id) {
  take_fresh_nodes();
  return id != no_value ? producers_[id] : nullptr;
}

const Node* Rewriter::producer(ValueId id, std::string_view op_name) {
  const Node* const node = producer(id);
  return node != nullptr && (op_name.empty() || node->is(op_name)) ? node : nullptr;
}

const Node* Rewriter::private_producer(ValueId id, std::string_view op_name) {
  return id < reads_.size() && reads_[id] == 1 ? producer(id, op_name) : nullptr;
}

}  // namespace fourlane
