#include "runtime/schedule.h"

#include <algorithm>
#include <utility>

#include "graph/operator.h"

namespace fourlane {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, std::vector<uint8_t>& is_read)
      : owner_(graph.values.size()), captor_(graph.values.size()), is_read_(is_read) {
    is_read_.assign(graph.values.size(), 0);
    for (const GraphInput& input : graph.inputs) owner_[input.value] = &graph.body;
  }

  // Walks backwards, so the first read that it meets of a value is the last to run.
  Schedule schedule(const Subgraph& subgraph, const ValueIds& outputs) {
    own(subgraph.inputs, subgraph);
    for (const Node& node : subgraph.nodes) own(node.outputs, subgraph);
    Schedule result;
    result.outputs = outputs;
    for (const ValueId id : outputs) note_read(id, subgraph, result.dying_at_end);

    for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
      ScheduledNode entry{.node = &*node};
      bool needed = false;
      for (const ValueId id : node->outputs) {
        if (id == no_value) continue;
        needed = needed || is_read_[id] != 0;
        if (is_read_[id] == 0) entry.dying.push_back(id);
      }
      if (!needed) continue;
      const bool is_control = node->op->has(Trait::control_flow);
      const bool is_loop = is_control && !node->subgraphs[0].inputs.empty();
      // Only one branch runs, so each may use up what nothing reads after the If.
      ValueIds left_to_branches;
      for_each_read(*node, [&](ValueId id) {
        // What an inner subgraph produces is left to that subgraph's own walk.
        if (owner_[id] == &subgraph)
          note_read(id, subgraph, is_control && !is_loop ? left_to_branches : entry.dying);
      });
      for (const ValueId id : node->inputs) {
        if (id != no_value) is_read_[id] = 1;
      }
      if (is_loop) {
        schedule_loop(entry);
      } else {
        for (const Subgraph& inner : node->subgraphs)
          entry.subgraphs.push_back(schedule_inline(inner, left_to_branches));
      }
      result.nodes.push_back(std::move(entry));
    }
    std::reverse(result.nodes.begin(), result.nodes.end());
    return result;
  }

 private:
  Schedule schedule_inline(const Subgraph& subgraph, const ValueIds& taken_over) {
    own(taken_over, subgraph);
    for (const ValueId id : taken_over) is_read_[id] = 0;
    Schedule result = schedule(subgraph, subgraph.outputs);
    for (const ValueId id : taken_over) note_read(id, subgraph, result.dying_at_end);
    return result;
  }

  void schedule_loop(ScheduledNode& entry) {
    const Subgraph& body = entry.node->subgraphs[0];
    // The body's own values have no owner yet, and constants never have one.
    const auto capture = [&](ValueId id) {
      if (owner_[id] != nullptr && std::exchange(captor_[id], &body) != &body)
        entry.captures.push_back(id);
    };
    for (const Node& node : body.nodes) for_each_read(node, capture);
    for (const ValueId id : body.outputs) capture(id);
    entry.loop_number = std::exchange(loop_count_, 0);
    entry.subgraphs.push_back(schedule(body, body.outputs));
    loop_count_ = entry.loop_number + 1;
  }

  void own(const ValueIds& ids, const Subgraph& subgraph) {
    for (const ValueId id : ids) {
      if (id != no_value) owner_[id] = &subgraph;
    }
  }

  void note_read(ValueId id, const Subgraph& subgraph, ValueIds& last_reads) {
    if (is_read_[id] == 0 && owner_[id] == &subgraph) last_reads.push_back(id);
    is_read_[id] = 1;
  }

  // These three are indexed by value.
  std::vector<const Subgraph*> owner_;
  // The body that has captured it last.
  std::vector<const Subgraph*> captor_;
  std::vector<uint8_t>& is_read_;
  size_t loop_count_ = 0;
};

}  // namespace

Schedule make_schedule(const Graph& graph, const ValueIds& outputs, std::vector<uint8_t>& is_read) {
  return Scheduler(graph, is_read).schedule(graph.body, outputs);
}

}  // namespace fourlane
