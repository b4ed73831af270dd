#pragma once

#include <functional>
#include <optional>

#include "base/thread_pool.h"
#include "fourlane.h"
#include "graph/graph.h"
#include "kernels/kernels.h"
#include "plan/device_memory.h"

namespace fourlane {

class SharedConstants;

// A graph that is ready to run, and the kernels that its weights are packed for.
struct Program {
  Graph graph;
  const kernels::KernelSet* kernels = nullptr;
  ThreadPool* pool = nullptr;
  uint64_t max_loop_iterations = 0;
  Precision precision = Precision::standard;
  std::vector<Port> inputs;
  // Where folded constants are shared with other programs, if anywhere. Only compile() reads it.
  SharedConstants* shared_constants = nullptr;
  // Keeps the second device alive, unless the caller does.
  std::shared_ptr<Device> device;
  // That device, if there is one. It is set before compile(). Runs upload the weights to it.
  mutable std::optional<AttachedDevice> attached;
};

// Fills the graph of a new program from an ONNX file.
void import_program(ByteSource& onnx, const ModelOptions& options, Program& program);

// Is shown the graph after each pass, with the pass's name.
using PassObserver = std::function<void(std::string_view pass, const Graph& graph)>;

// Takes a program whose graph has been imported or built through every stage before planning.
void compile(Program& program, const ModelOptions& options, const PassObserver& observer = {});

// Takes a compiled program off its second device, and makes the rewrites for the CPU that the
// device's nodes have missed.
void compile_for_cpu_alone(Program& program);

}  // namespace fourlane
