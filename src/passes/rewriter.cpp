#include "passes/rewriter.h"

#include <utility>

#include "passes/passes.h"

namespace fourlane {

void Rewriter::run(Graph& graph, const Rule& rule, Direction direction) {
  Rewriter rewriter(graph);
  for_each_subgraph(graph.body,
                    [&](Subgraph& subgraph) { rewriter.rewrite(subgraph, rule, direction); });
}

// No node moves until the end, so that the index can point at them. One that is replaced or taken
// is left without an operator.
void Rewriter::rewrite(Subgraph& subgraph, const Rule& rule, Direction direction) {
  std::vector<Node> nodes = std::exchange(subgraph.nodes, {});
  const size_t count = nodes.size();
  std::vector<Subgraph> added_before(count);
  for (Node& node : nodes) set_producer(node.outputs, &node);

  for (size_t step = 0; step < count; ++step) {
    const size_t i = direction == Direction::forward ? step : count - 1 - step;
    Node& node = nodes[i];
    if (node.op == nullptr) continue;
    for (ValueId& id : node.inputs) {
      if (id < redirects_.size() && redirects_[id] != no_value) id = redirects_[id];
    }
    builder_.set_origin(node.origin);
    if (rule(*this, node)) node.op = nullptr;
    added_before[i].nodes.swap(pending_.nodes);
    for (Node& added : added_before[i].nodes) set_producer(added.outputs, &added);
  }

  const auto put_back = [&](Node& node) {
    set_producer(node.outputs, nullptr);
    if (node.op != nullptr) subgraph.nodes.push_back(std::move(node));
  };
  for (size_t i = 0; i < count; ++i) {
    for (Node& added : added_before[i].nodes) put_back(added);
    put_back(nodes[i]);
  }
}

void Rewriter::set_producer(const ValueIds& outputs, Node* node) {
  producers_.resize(graph_.values.size());
  for (const ValueId id : outputs) {
    if (id != no_value) producers_[id] = node;
  }
}

DataType Rewriter::type(ValueId id) const { return graph_.values[id].type; }

int Rewriter::rank(ValueId id) const { return graph_.values[id].rank; }

const Node* Rewriter::producer(ValueId id, const char* op_name) const {
  const Node* const node = id < producers_.size() ? producers_[id] : nullptr;
  return node != nullptr && (op_name == nullptr || node->is(op_name)) ? node : nullptr;
}

const Node* Rewriter::single_use_producer(ValueId id, const char* op_name) const {
  return reads(id) == 1 ? producer(id, op_name) : nullptr;
}

void Rewriter::add(Node node, const char* op_name) {
  if (op_name != nullptr) node.op = graph_.use_operator(op_name);
  pending_.nodes.push_back(std::move(node));
}

Node Rewriter::take_producer(ValueId id) {
  Node node = std::exchange(*producers_[id], Node());
  set_producer(node.outputs, nullptr);
  return node;
}

void Rewriter::redirect(ValueId id, ValueId other) {
  redirects_.resize(graph_.values.size(), no_value);
  redirects_[id] = other;
  if (other < reads_.size()) reads_[other] += reads(id);
}

}  // namespace fourlane
