#pragma once

#include "plan/step.h"

namespace fourlane {

// The turns of all loops in one run.
struct LoopBudget {
  uint64_t limit = 0;
  uint64_t used = 0;
};

// What a graph runs on.
struct Machine {
  const kernels::KernelSet& kernels;
  ThreadPool& pool;
  LoopBudget& loops;
};

}  // namespace fourlane
