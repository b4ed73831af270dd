#include "runtime/schedule.h"

#include <algorithm>

namespace fourlane {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, std::vector<uint8_t>& is_read)
      : owner_(graph.values.size()), is_read_(is_read) {
    is_read_.assign(graph.values.size(), 0);
  }

  // Walks backwards, so the first read that it meets of a value is the last to run.
  Schedule schedule(const Subgraph& subgraph, const ValueIds& outputs) {
    for (const Node& node : subgraph.nodes) {
      for (const ValueId id : node.outputs) {
        if (id != no_value) owner_[id] = &subgraph;
      }
    }
    Schedule result;
    result.outputs = outputs;
    for (const ValueId id : outputs) note_read(id, subgraph, result.own_outputs);

    for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
      ScheduledNode entry{&*node, {}, {}};
      bool needed = false;
      for (const ValueId id : node->outputs) {
        if (id == no_value) continue;
        needed = needed || is_read_[id] != 0;
        if (is_read_[id] == 0) entry.dying.push_back(id);
      }
      if (!needed) continue;
      for_each_read(*node, [&](ValueId id) {
        // What an inner subgraph produces is left to that subgraph's own walk.
        if (owner_[id] == &subgraph) note_read(id, subgraph, entry.dying);
      });
      for (const ValueId id : node->inputs) {
        if (id != no_value) is_read_[id] = 1;
      }
      for (const Subgraph& inner : node->subgraphs)
        entry.subgraphs.push_back(schedule(inner, inner.outputs));
      result.nodes.push_back(std::move(entry));
    }
    std::reverse(result.nodes.begin(), result.nodes.end());
    return result;
  }

 private:
  void note_read(ValueId id, const Subgraph& subgraph, ValueIds& last_reads) {
    if (is_read_[id] == 0 && owner_[id] == &subgraph) last_reads.push_back(id);
    is_read_[id] = 1;
  }

  std::vector<const Subgraph*> owner_;
  std::vector<uint8_t>& is_read_;
};

}  // namespace

Schedule make_schedule(const Graph& graph, const ValueIds& outputs, std::vector<uint8_t>& is_read) {
  return Scheduler(graph, is_read).schedule(graph.body, outputs);
}

}  // namespace fourlane
