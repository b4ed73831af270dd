#pragma once

#include <functional>
#include <optional>

#include "base/thread_pool.h"
#include "fourlane.h"
#include "graph/graph.h"
#include "kernels/kernels.h"
#include "plan/device_memory.h"

namespace fourlane {

// A graph that is ready to run, and the kernels that its weights are packed for.
struct Program {
  Graph graph;
  const kernels::KernelSet* kernels = nullptr;
  ThreadPool* pool = nullptr;
  uint64_t max_loop_iterations = 0;
  Precision precision = Precision::standard;
  std::vector<Port> inputs;
  // The second device, if there is one. It is set before compile(), and outlives the program.
  std::optional<AttachedDevice> attached;
};

// Fills the graph of a new program from an ONNX file.
void import_program(ByteSource& onnx, const ModelOptions& options, Program& program);

// Is shown the graph after each pass, with the pass's name.
using PassObserver = std::function<void(std::string_view pass, const Graph& graph)>;

// Takes a program whose graph has been imported or built through every stage before planning.
void compile(Program& program, const ModelOptions& options, const PassObserver& observer = {});

}  // namespace fourlane
