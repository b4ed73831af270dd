#pragma once

#include "runtime/executor.h"

namespace fourlane {

// Runs a loop node, whose body has an executor of its own, on the CPU alone.
//
// The node's inputs are the trip count, the condition and the loop-carried values. The body takes
// the iteration's number, the condition and the loop-carried values, and gives the next condition,
// the next carried values and any more. The node gives the last carried values, and the rest
// stacked.
class LoopRunner {
 public:
  LoopRunner(const Graph& graph, const Machine& machine, const ScheduledNode& node);

  bool runs(const ScheduledNode& node) const { return &node == &node_; }
  // The values of enclosing subgraphs that the body reads.
  const ValueIds& captures() const { return captures_; }
  // `given` is the node's inputs, and then the captures.
  void plan(Planning& p, std::span<const Operand> given);

 private:
  // One output of the body, as far as the loop has come.
  struct Result {
    Shape shape;
    size_t bytes = 0;
    Buffer data;
    // The body may pass one carried value on as another, so the next is written apart.
    Buffer next;
  };

  Fault run(const StepContext& context, std::span<const Operand> given);
  void carry(size_t i, const Shape& shape, const std::byte* data, size_t bytes);
  void feed_carried();
  Fault stack(size_t i, size_t iteration);
  void shape_empty_stacks();

  const Graph& graph_;
  const ScheduledNode& node_;
  LoopBudget& budget_;
  // The condition counts as one.
  const size_t carried_count_;
  const ValueIds captures_;
  const std::vector<GraphInput> inputs_;
  Executor body_;
  std::vector<Result> results_;
  int64_t iteration_ = 0;
};

}  // namespace fourlane
