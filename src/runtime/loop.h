#pragma once

#include "runtime/executor.h"

namespace fourlane {

// Runs a loop node, whose body has an executor of its own, on the CPU alone.
//
// The node's inputs are the trip count, the condition and the loop-carried values. The body takes
// the iteration's number, the condition and the loop-carried values, and gives the next condition,
// the next carried values and any more. The node gives the last carried values, and the rest
// stacked.
//
// The body may overwrite a carried value, or append to it. One that it leaves in its place is not
// copied, so an iteration costs only what it touches.
class LoopRunner {
 public:
  LoopRunner(const Graph& graph, const Machine& machine, const ScheduledNode& node,
             std::vector<Operand>& operand_table);

  // `given` is the node's inputs, and then the captures.
  void plan(Planning& p, std::span<const Operand> given);
  // Frees all that runs have taken.
  void rest();

 private:
  struct Argument {
    Operand operand;
    // The loop works in the memory of this initial value, since nothing else needs that, or since
    // the body only passes the value on.
    bool is_borrowed;
  };

  // One output of the body, as far as the loop has come.
  struct Result {
    // For a stack, it is that of one row until the loop ends.
    Shape shape;
    size_t bytes = 0;
    Buffer data;
    // The body may pass one carried value on as another, so the next is written apart.
    Buffer next;
    bool is_in_next = false;
    // Whether the elements are still in the initial value's memory, and not in `data`.
    bool is_borrowed = false;
  };

  // A loop that a rewrite has made, with "keeps_shapes", gives only carried values, each in its
  // first shape. So it needs no guard. The model has not asked for it, so it has no limit either.
  bool is_own() const {
    return is_full_engine() && node_.node->attributes.integer("keeps_shapes") != 0;
  }
  bool passes_on(size_t i) const;
  Fault run(const StepContext& context, std::span<const Argument> arguments);
  void feed_arguments(const StepContext& context, std::span<const Argument> arguments);
  bool feed_back();
  Fault stack(size_t i);
  void shape_empty_stacks();

  const Graph& graph_;
  const ScheduledNode& node_;
  LoopBudget& budget_;
  // The condition counts as one.
  const size_t carried_count_;
  const std::vector<GraphInput> inputs_;
  Executor body_;
  std::vector<Result> results_;
  int64_t iteration_ = 0;
};

}  // namespace fourlane
