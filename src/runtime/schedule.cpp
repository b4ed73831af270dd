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
  Schedule schedule(const Block& block, const ValueIds& outputs) {
    for (const Node& node : block.nodes) {
      for (const ValueId id : node.outputs) {
        if (id != no_value) owner_[id] = &block;
      }
    }
    Schedule result;
    result.outputs = outputs;
    for (const ValueId id : outputs) note_read(id, block, result.own_outputs);

    for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
      ScheduledNode entry{&*node, {}, {}};
      bool needed = false;
      for (const ValueId id : node->outputs) {
        if (id == no_value) continue;
        needed = needed || is_read_[id] != 0;
        if (is_read_[id] == 0) entry.dying.push_back(id);
      }
      if (!needed) continue;
      for_each_read(*node, [&](ValueId id) {
        // What an inner block produces is left to that block's own walk.
        if (owner_[id] == &block) note_read(id, block, entry.dying);
      });
      for (const ValueId id : node->inputs) {
        if (id != no_value) is_read_[id] = 1;
      }
      for (const Block& inner : node->blocks)
        entry.blocks.push_back(schedule(inner, inner.outputs));
      result.nodes.push_back(std::move(entry));
    }
    std::reverse(result.nodes.begin(), result.nodes.end());
    return result;
  }

 private:
  void note_read(ValueId id, const Block& block, ValueIds& last_reads) {
    if (is_read_[id] == 0 && owner_[id] == &block) last_reads.push_back(id);
    is_read_[id] = 1;
  }

  std::vector<const Block*> owner_;
  std::vector<uint8_t>& is_read_;
};

}  // namespace

Schedule make_schedule(const Graph& graph, const ValueIds& outputs, std::vector<uint8_t>& is_read) {
  return Scheduler(graph, is_read).schedule(graph.body, outputs);
}

}  // namespace fourlane
