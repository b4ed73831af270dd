// A node that moves to channels-last reads and writes twins of its values, and a transpose after
// it still gives the original output. Where every reader has moved too, that transpose is dead.
#include <map>
#include <utility>

#include "graph/builder.h"
#include "graph/operator.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

class LayoutRewrite {
 public:
  LayoutRewrite(Graph& graph, Subgraph& block)
      : graph_(graph), block_(block), builder_(graph, block) {}

  void run() {
    for (Node& node : std::exchange(block_.nodes, {})) {
      builder_.set_origin(node.origin);
      if (const int rank = rank_to_move(node); rank != unknown_rank) {
        move(std::move(node), rank);
      } else {
        if (node.is("Shape")) read_twin(node);
        block_.nodes.push_back(std::move(node));
      }
    }
  }

 private:
  static size_t data_inputs(const Node& node) {
    return node.op->layout == Layout::elementwise || node.is("Concat") ? node.inputs.size()
                                                                       : node.op->image_inputs;
  }

  // A shape is no reason to transpose.
  void read_twin(Node& shape) const {
    const auto twin = twins_.find(shape.inputs[0]);
    if (twin == twins_.end() || !twin->second.is_source) return;
    shape.inputs[0] = twin->second.value;
    shape.channels_last = true;
  }

  int rank_of(ValueId id) const { return graph_.values[id].rank; }

  // The rank of the node's data, if it should move.
  int rank_to_move(const Node& node) const {
    if (node.op->layout == Layout::fixed || node.output() == no_value) return unknown_rank;
    // Scales in blocks have the axes of their data, and would have to move with it.
    if (node.attributes.integer("block_size") != 0) return unknown_rank;
    const int rank = rank_of(node.output());
    if (node.op->layout == Layout::spatial) {
      const int input = rank_of(node.inputs[0]);
      return input == rank || input == unknown_rank ? rank : unknown_rank;
    }
    // Others move only to follow an input that was made channels-last.
    bool follows = false;
    for (size_t i = 0; i < data_inputs(node); ++i) {
      const ValueId id = node.inputs[i];
      if (rank_of(id) != rank && node.op->layout != Layout::elementwise) return unknown_rank;
      const auto twin = twins_.find(id);
      follows = follows || (twin != twins_.end() && twin->second.is_source && rank_of(id) == rank);
    }
    return follows ? rank : unknown_rank;
  }

  ValueId twin_of(ValueId id, int rank) {
    const Tensor& constant = graph_.constant(id);
    if (rank_of(id) == 0 || (constant && constant.shape().elements() == 1 && rank_of(id) < rank)) {
      return id;
    }
    Integers missing_axes;
    for (int axis = 0; rank_of(id) != unknown_rank && axis < rank - rank_of(id); ++axis) {
      missing_axes.push_back(axis);
    }
    if (!missing_axes.empty()) id = builder_.op("Unsqueeze", {id, builder_.integers(missing_axes)});

    // A value of unknown rank may be read with two ranks, of which one fails when it runs.
    Twin& twin = twins_[id];
    if (twin.value == no_value || rank_of(twin.value) != rank) {
      Integers order{0};
      for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
      order.push_back(1);
      twin.value = builder_.transpose(id, order);
      graph_.values[twin.value].channels_last = true;
    }
    return twin.value;
  }

  void move(Node node, int rank) {
    for (size_t i = 0; i < data_inputs(node); ++i) node.inputs[i] = twin_of(node.inputs[i], rank);
    const ValueIds originals = node.outputs;
    for (ValueId& id : node.outputs) {
      if (id == no_value || rank_of(id) == 0) continue;
      const ValueId twin = graph_.add_value(graph_.values[id].type, rank);
      graph_.values[twin].channels_last = true;
      twins_[id] = {twin, true};
      id = twin;
    }
    node.channels_last = true;
    block_.nodes.push_back(std::move(node));

    Integers order{0, rank - 1};
    for (int axis = 1; axis + 1 < rank; ++axis) order.push_back(axis);
    for (const ValueId id : originals) {
      if (id != no_value && rank_of(id) != 0) builder_.transpose(twins_[id].value, order, id);
    }
  }

  struct Twin {
    ValueId value = no_value;
    // The twin is computed first, and the original is its transpose.
    bool is_source = false;
  };

  Graph& graph_;
  Subgraph& block_;
  Builder builder_;
  std::map<ValueId, Twin> twins_;
};

}  // namespace

void move_channels_last(Graph& graph) {
  for_each_subgraph(graph.body, [&](Subgraph& block) { LayoutRewrite(graph, block).run(); });
}

}  // namespace fourlane
