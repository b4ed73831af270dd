#pragma once

#include "base/thread_pool.h"
#include "fourlane.h"
#include "graph/graph.h"
#include "kernels/kernels.h"

namespace fourlane {

// A graph that is ready to run, and the kernels that its weights are packed for.
struct Program {
  Graph graph;
  const kernels::KernelSet* kernels = nullptr;
  ThreadPool* pool = nullptr;
  uint64_t max_loop_iterations = 0;
  std::vector<Port> inputs;
};

// Takes a program whose graph has been imported or built through every stage before planning.
void compile(Program& program, const ModelOptions& options);

}  // namespace fourlane
