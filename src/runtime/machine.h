#pragma once

#include "graph/step.h"

namespace fourlane {

// What a graph runs on.
struct Machine {
  const kernels::KernelSet& kernels;
  ThreadPool& pool;
};

}  // namespace fourlane
