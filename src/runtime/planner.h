#pragma once

#include <optional>

#include "plan/planning.h"
#include "runtime/machine.h"
#include "runtime/schedule.h"

namespace fourlane {

// A value that planning had to read from a run: a branch's condition, or a shape that depends on
// the data. The steps after it hold only for runs that find the same bytes.
struct Guard {
  size_t steps_before;
  // What those steps need. Other data may lead to a plan that needs far less than this one.
  uint64_t arena_bytes;
  Address address;
  std::span<const std::byte> expected;
};

// What a plan depends on, of one input of the graph.
struct InputForm {
  // Absent where the input is not fed.
  std::optional<Shape> shape;
  bool is_state = false;
  CacheOrder order = CacheOrder::plain;

  bool operator==(const InputForm&) const = default;
};

// The steps that one node has left in a plan: from the end of the record before, up to `end`.
struct NodeRecord {
  const Node* node;
  size_t end;
  Shape result;
};

// Everything that a run does, for some input shapes and one path through the graph.
struct Plan {
  std::vector<InputForm> inputs;
  std::vector<Step> steps;
  std::vector<NodeRecord> records;
  std::vector<Guard> guards;
  std::vector<Operand> outputs;
  uint64_t arena_bytes = 0;
  BumpAllocator pool;
};

class LoopRunner;

// Gives the planner the values that depend on the data.
class Observer {
 public:
  // The bytes at `address` once the steps of the unfinished `plan` have run.
  virtual const std::byte* observe(const Plan& plan, Address address) = 0;
  // The same for every plan, since a run may change plans between a loop and its results.
  virtual LoopRunner& loop_of(const ScheduledNode& node) = 0;
  // Makes the memory of a carried input this large, for good.
  virtual void grow_input(size_t i, size_t bytes) = 0;

 protected:
  ~Observer() = default;
};

// Fills `plan` for its inputs. Equal shapes and equal observations give equal steps and
// addresses, so a run can change plans at a guard.
void make_plan(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
               const Schedule& schedule, Observer& observer, Plan& plan);

}  // namespace fourlane
