#pragma once

#include "base/bump_allocator.h"
#include "plan/device_memory.h"
#include "plan/prepared.h"

namespace fourlane {

// The iterations of all loops in one run.
struct LoopBudget {
  uint64_t limit = 0;
  uint64_t used = 0;
};

// What a graph runs on.
struct Machine {
  const kernels::KernelSet& kernels;
  ThreadPool& pool;
  LoopBudget& loops;
  PreparedNodes& prepared;
  // For the strings that a run makes. Null if the graph has none.
  BumpAllocator* text_memory = nullptr;
  // Without a second device, the nodes that are placed on one run on the CPU.
  AttachedDevice* attached = nullptr;
};

}  // namespace fourlane
