// A sweep that carries the channels-last layout forward from each convolution or pooling. A node
// that moves to it reads and writes permuted copies of its values, and a Transpose after it still
// gives the original output. Where every reader has moved too, that Transpose is dead.
#include <map>
#include <utility>

#include "graph/builder.h"
#include "graph/operator.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

class LayoutSweep {
 public:
  LayoutSweep(Graph& graph, Subgraph& subgraph)
      : graph_(graph), subgraph_(subgraph), builder_(graph, subgraph) {}

  void run() {
    for (Node& node : std::exchange(subgraph_.nodes, {})) {
      builder_.set_origin(node.origin);
      if (const int rank = rank_to_move(node); rank != unknown_rank) {
        move(std::move(node), rank);
      } else {
        if (node.op->has(Trait::reads_only_shape)) read_copy(node);
        subgraph_.nodes.push_back(std::move(node));
      }
    }
  }

 private:
  // How many of its first inputs take the layout, as opposed to weights, axes and the like.
  static size_t data_inputs(const Node& node) {
    return node.op->layout == Layout::elementwise || node.op->has(Trait::concatenates)
               ? node.inputs.size()
               : node.op->image_inputs;
  }

  // A shape is no reason to transpose.
  void read_copy(Node& shape) const {
    const auto copy = copies_.find(shape.inputs[0]);
    if (copy == copies_.end() || !copy->second.is_source) return;
    shape.inputs[0] = copy->second.value;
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
      // The indices of a MaxPool count through planar data.
      if (node.output(1) != no_value) return unknown_rank;
      const int input = rank_of(node.inputs[0]);
      return input == rank || input == unknown_rank ? rank : unknown_rank;
    }
    // Others move only to follow an input that was made channels-last.
    bool follows = false;
    for (size_t i = 0; i < data_inputs(node); ++i) {
      const ValueId id = node.inputs[i];
      if (rank_of(id) != rank && node.op->layout != Layout::elementwise) return unknown_rank;
      const auto copy = copies_.find(id);
      follows = follows || (copy != copies_.end() && copy->second.is_source && rank_of(id) == rank);
    }
    return follows ? rank : unknown_rank;
  }

  // A constant of one element broadcasts in any layout, so it serves as its own copy.
  ValueId channels_last_copy(ValueId id, int rank) {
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
    Copy& copy = copies_[id];
    if (copy.value == no_value || rank_of(copy.value) != rank) {
      Integers order{0};
      for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
      order.push_back(1);
      copy.value = builder_.transpose(id, order);
      graph_.values[copy.value].channels_last = true;
    }
    return copy.value;
  }

  void move(Node node, int rank) {
    for (size_t i = 0; i < data_inputs(node); ++i)
      node.inputs[i] = channels_last_copy(node.inputs[i], rank);
    const ValueIds originals = node.outputs;
    for (ValueId& id : node.outputs) {
      if (id == no_value || rank_of(id) == 0) continue;
      const ValueId copy = graph_.add_value(graph_.values[id].type, rank);
      graph_.values[copy].channels_last = true;
      copies_[id] = {copy, true};
      id = copy;
    }
    node.channels_last = true;
    subgraph_.nodes.push_back(std::move(node));

    Integers order{0, rank - 1};
    for (int axis = 1; axis + 1 < rank; ++axis) order.push_back(axis);
    for (const ValueId id : originals) {
      if (id != no_value && rank_of(id) != 0) builder_.transpose(copies_[id].value, order, id);
    }
  }

  struct Copy {
    ValueId value = no_value;
    // The copy is computed first, and the original is its transpose.
    bool is_source = false;
  };

  Graph& graph_;
  Subgraph& subgraph_;
  Builder builder_;
  // By the original value.
  std::map<ValueId, Copy> copies_;
};

}  // namespace

void move_channels_last(Graph& graph) {
  for_each_subgraph(graph.body, [&](Subgraph& subgraph) { LayoutSweep(graph, subgraph).run(); });
}

}  // namespace fourlane
