// A segment whose activations a and b the backward pass reads becomes:
//
//   room', a', b' = fourlane.Keep(room, a, b)                      at the segment's end
//   a", b" = If(room') { a', b' } else { the nodes of a and b }    before their first reader
//
// Keep knows the sizes while planning, so neither node costs a run anything.
#include "training/recompute.h"

#include <cmath>
#include <utility>

#include "graph/operator.h"

namespace fourlane {
namespace {

// The bytes of activations that a step keeps. A quantized model was made small for a reason, so it
// keeps only this share of the size of its quantized weights.
constexpr int64_t float_budget = 128 << 20;
constexpr int64_t quantized_share = 16;

// Whether a second run of the node gives the same, at a cost that can be foreseen.
bool can_repeat(const Node& node) {
  return !node.op->has(Trait::control_flow) &&
         (!node.op->has(Trait::random) || node.attributes.find("seed") != nullptr);
}

class Recomputation {
 public:
  explicit Recomputation(Graph& graph)
      : graph_(graph),
        nodes_(graph.body.nodes),
        facts_(graph.values.size()),
        added_after_(nodes_.size()) {}

  void run() {
    follow_forward_pass();
    // The loss may be a weight itself.
    if (forward_end_ == 0) return;
    for (size_t i = 0; i < nodes_.size(); ++i) note_reads(i);
    for (const ValueId id : graph_.body.outputs) facts_[id].last_forward_reader = forward_end_;
    cut_into_segments();
    for (size_t i = forward_end_; i < nodes_.size(); ++i) rename(nodes_[i], false);
    std::vector<Node> old = std::exchange(nodes_, {});
    for (size_t i = 0; i < old.size(); ++i) {
      if (old[i].op != nullptr) nodes_.push_back(std::move(old[i]));
      for (Node& added : added_after_[i].nodes) nodes_.push_back(std::move(added));
    }
  }

 private:
  static constexpr size_t nowhere = SIZE_MAX;

  // The sizes are positions of nodes.
  struct Facts {
    // It is data that depends on the trained weights. All else is kept, so that the frozen layers
    // before them never run twice.
    bool is_active = false;
    size_t producer = nowhere;
    size_t last_forward_reader = 0;
    size_t first_backward_reader = nowhere;
    // The second run of its segment gives it.
    bool is_needed_again = false;
    // What stands for it from then on.
    ValueId renamed = no_value;
  };

  void follow_forward_pass() {
    for (const GraphInput& input : graph_.inputs) facts_[input.value].is_active = input.is_live;
    for (size_t i = 0; i < nodes_.size() && forward_end_ == 0; ++i) {
      const Node& node = nodes_[i];
      bool is_active = false;
      for_each_read(node, [&](ValueId id) { is_active = is_active || facts_[id].is_active; });
      if (is_active && node.op->has(Trait::quantized_weights)) {
        const Tensor& weights = graph_.constant(node.inputs[1]);
        if (weights && !is_floating(weights.type()))
          quantized_bytes_ += static_cast<int64_t>(weights.buffer()->size());
      }
      for (const ValueId id : node.outputs) {
        if (id == no_value) continue;
        const Value& value = graph_.values[id];
        facts_[id].producer = i;
        facts_[id].is_active =
            is_active && value.type != DataType::int64 && value.container == Container::none;
        if (id == graph_.body.outputs[0]) forward_end_ = i + 1;
      }
    }
  }

  void note_reads(size_t position) {
    Node& node = nodes_[position];
    // A late Shape would keep a whole tensor alive for its sizes.
    if (node.op->has(Trait::reads_only_shape)) {
      if (const size_t producer = facts_[node.inputs[0]].producer; producer != nowhere)
        return added_after_[producer].nodes.push_back(std::exchange(node, Node()));
    }
    for_each_read(node, [&](ValueId id) {
      Facts& facts = facts_[id];
      if (position < forward_end_) {
        facts.last_forward_reader = position;
      } else if (facts.first_backward_reader == nowhere) {
        facts.first_backward_reader = position;
      }
    });
  }

  // With n activations to keep, segments of about sqrt(n) of them need the least memory. Each ends
  // where the fewest values pass, which in a transformer or a ResNet is between two blocks.
  void cut_into_segments() {
    struct Counts {
      // What a node adds to the activations to keep, and to the values that pass.
      int kept = 0, passing = 0;
    };
    std::vector<Counts> counts(forward_end_ + 1);
    int total = 0;
    for (const Facts& facts : facts_) {
      if (!facts.is_active || facts.producer == nowhere) continue;
      if (facts.first_backward_reader != nowhere) {
        ++counts[facts.producer].kept;
        ++total;
      }
      if (facts.last_forward_reader <= facts.producer) continue;
      ++counts[facts.producer].passing;
      --counts[facts.last_forward_reader].passing;
    }
    const int least_kept = static_cast<int>(std::sqrt(static_cast<float>(total))) / 2 + 1;
    const int64_t budget = quantized_bytes_ > 0 ? quantized_bytes_ / quantized_share : float_budget;
    ValueId room = graph_.add_constant(Tensor({DataType::int64, {}, &budget}));
    // What is left at the end stays whole, since the backward pass starts with it.
    for (size_t start = 0;;) {
      Counts sum;
      size_t end = 0;
      int fewest = INT32_MAX;
      for (size_t i = start; i < forward_end_ && (end == 0 || sum.kept <= 4 * least_kept); ++i) {
        sum.kept += counts[i].kept;
        sum.passing += counts[i].passing;
        if (sum.kept < least_kept || sum.passing >= fewest) continue;
        fewest = sum.passing;
        end = i + 1;
      }
      if (end == 0 || end == forward_end_) return;
      room = add_segment(std::exchange(start, end), end, room);
    }
  }

  // Takes the room that is left of the budget, and returns what this segment leaves.
  ValueId add_segment(size_t start, size_t end, ValueId room) {
    Node keep, choice;
    keep.op = graph_.use_operator("fourlane.Keep");
    keep.inputs.push_back(room);
    choice.op = graph_.use_operator("fourlane.If");
    choice.inputs = keep.outputs = {graph_.add_value(DataType::int64, 0)};
    choice.subgraphs.resize(2);
    Subgraph& kept = choice.subgraphs[0];
    Subgraph& again = choice.subgraphs[1];

    std::vector<uint8_t> runs_again(end - start);
    size_t first_reader = nowhere;
    for (size_t i = end; i-- > start;) {
      const Node& node = nodes_[i];
      if (node.op == nullptr || !can_repeat(node)) continue;
      for (const ValueId id : node.outputs) {
        if (id == no_value) continue;
        Facts& facts = facts_[id];
        // A value that passes the cut is a checkpoint.
        if (!facts.is_active || facts.last_forward_reader >= end) continue;
        if (facts.first_backward_reader != nowhere) {
          first_reader = std::min(first_reader, facts.first_backward_reader);
          keep.inputs.push_back(id);
        } else if (!facts.is_needed_again) {
          continue;
        }
        runs_again[i - start] = 1;
        facts.renamed = value_like(id);
      }
      if (runs_again[i - start] != 0)
        for_each_read(node, [&](ValueId id) { facts_[id].is_needed_again = true; });
    }
    if (first_reader == nowhere) return room;

    for (size_t i = start; i < end; ++i) {
      if (runs_again[i - start] == 0) continue;
      again.nodes.push_back(nodes_[i]);
      again.nodes.back().origin.op_type += " recomputed";
      rename(again.nodes.back(), true);
    }
    for (const ValueId id : std::span(keep.inputs).subspan(1)) {
      keep.outputs.push_back(value_like(id));
      kept.outputs.push_back(keep.outputs.back());
      again.outputs.push_back(std::exchange(facts_[id].renamed, value_like(id)));
      choice.outputs.push_back(facts_[id].renamed);
    }
    room = keep.output();
    added_after_[end - 1].nodes.push_back(std::move(keep));
    added_after_[first_reader - 1].nodes.push_back(std::move(choice));
    return room;
  }

  ValueId value_like(ValueId id) {
    graph_.values.push_back(graph_.values[id]);
    return static_cast<ValueId>(graph_.values.size() - 1);
  }

  void rename(ValueIds& ids) const {
    for (ValueId& id : ids) {
      if (id != no_value && facts_[id].renamed != no_value) id = facts_[id].renamed;
    }
  }

  // A copy of a node also needs values of its own, for all that it and its subgraphs give.
  void rename(Node& node, bool is_copy) {
    rename(node.inputs);
    for (Subgraph& inner : node.subgraphs) {
      if (is_copy) choose_new_names(inner.inputs);
      rename(inner.inputs);
      for (Node& each : inner.nodes) {
        if (is_copy) choose_new_names(each.outputs);
        rename(each, is_copy);
      }
      rename(inner.outputs);
    }
    for (ValueId& id : node.outputs) {
      if (is_copy && id != no_value)
        id = facts_[id].renamed != no_value ? facts_[id].renamed : value_like(id);
    }
  }

  void choose_new_names(const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id != no_value) facts_[id].renamed = value_like(id);
    }
  }

  Graph& graph_;
  std::vector<Node>& nodes_;
  // For each value of the graph as it came.
  std::vector<Facts> facts_;
  // For each node.
  std::vector<Subgraph> added_after_;
  // The position after the node that gives the loss.
  size_t forward_end_ = 0;
  // Of the weights of quantized products that gradients pass through.
  int64_t quantized_bytes_ = 0;
};

}  // namespace

void recompute_activations(Graph& step) { Recomputation(step).run(); }

}  // namespace fourlane
