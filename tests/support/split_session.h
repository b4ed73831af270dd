#pragma once

#include "api/program.h"
#include "runtime/executor.h"
#include "tests/support/test_device.h"

namespace fourlane::test {

// A model that runs split between a second device and the CPU.
class SplitSession {
 public:
  SplitSession(std::string_view onnx, TestDevice& device, const ModelOptions& options = {});

  // Feeds the first inputs, and keeps them.
  void feed(std::vector<Tensor> feeds);
  // Runs to the end, and lets the device work whenever the run pauses. Returns how often it did.
  size_t run();

  size_t output_count() const { return program_.graph.outputs.size(); }
  TensorView output(size_t i) const;

  const Program& program() const { return program_; }
  Executor& executor() { return *executor_; }

 private:
  TestDevice& device_;
  Program program_;
  LoopBudget loops_;
  PreparedNodes prepared_;
  std::vector<Tensor> feeds_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace fourlane::test
