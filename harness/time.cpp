// Times each kernel as a graph of one node, whose inputs stay in place between runs.
#include <benchmark/benchmark.h>

#include "commands.h"
#include "tensors.h"

namespace harness {
namespace {

using fourlane::DataType;
using fourlane::Tensor;

struct Kernel {
  std::string name;
  std::string op_type;
  // The first is an input of the model, and the others are constants.
  std::vector<Tensor> inputs;
  std::vector<fourlane::Attribute> attributes = {};
};

Tensor floats(const fourlane::Shape& shape) { return sample_tensor(DataType::float32, shape); }

std::vector<Kernel> kernels() {
  const Tensor rows = floats({256, 1000});
  const Tensor image = floats({1, 64, 56, 56});
  const Tensor labels = sample_tensor(DataType::int32, {256});
  const float tenth = 0.1f;
  const Tensor scale({DataType::float32, {}, &tenth});
  const int32_t starts[] = {0, 10, 100, 256};
  const Tensor offsets({DataType::int32, {4}, starts});
  const fourlane::Attribute pads("pads", {1, 1, 1, 1});
  return {
      {"softmax/256x1000", "Softmax", {rows}},
      {"softmax_float16/256x1000", "Softmax", {sample_tensor(DataType::float16, rows.shape())}},
      {"softmax_axis1/1x21x128x128", "Softmax", {floats({1, 21, 128, 128})}, {{"axis", 1}}},
      {"softmax_grad/256x1000", "ai.fourlane.SoftmaxGrad", {rows, rows}},
      {"log_softmax/256x1000", "LogSoftmax", {rows}},
      {"quantized_softmax/256x1000",
       "ai.fourlane.QuantizedSoftmax",
       {sample_tensor(DataType::uint8, rows.shape()), scale}},
      {"selu/256x1000", "Selu", {rows}},
      {"selu_grad/256x1000", "ai.fourlane.SeluGrad", {rows, rows}},
      {"cross_entropy/256x1000", "SoftmaxCrossEntropyLoss", {rows, labels}},
      {"sequence_average/256x1000",
       "ai.fourlane.SequencePool",
       {rows, offsets},
       {{"mode", "average"}}},
      {"sequence_max/256x1000", "ai.fourlane.SequencePool", {rows, offsets}, {{"mode", "max"}}},
      {"gemm/128x384x1536", "MatMul", {floats({128, 384}), floats({384, 1536})}},
      {"gemv/1x1024x1024", "MatMul", {floats({1, 1024}), floats({1024, 1024})}},
      {"conv3x3/64x56x56", "Conv", {image, floats({64, 64, 3, 3})}, {pads}},
      {"depthwise3x3/64x56x56", "Conv", {image, floats({64, 1, 3, 3})}, {pads, {"group", 64}}},
      {"max_pool3x3/64x56x56", "MaxPool", {image}, {pads, {"kernel_shape", {3, 3}}}},
      {"layer_norm/256x1000", "LayerNormalization", {rows, floats({1000})}},
      {"gelu/256x1000", "Gelu", {rows}},
      {"add/256x1000", "Add", {rows, floats({1000})}},
      {"transpose/256x1000", "Transpose", {rows}},
  };
}

void time_kernel(benchmark::State& state, const Kernel& kernel, const std::string& set) {
  const Tensor& x = kernel.inputs[0];
  fourlane::GraphBuilder g;
  const std::vector<fourlane::Dimension> shape(x.shape().begin(), x.shape().end());
  std::vector values{g.input("x", x.type(), shape)};
  for (size_t i = 1; i < kernel.inputs.size(); ++i) values.push_back(g.constant(kernel.inputs[i]));
  const auto y = g.op(kernel.op_type, values, kernel.attributes);
  fourlane::Session session(g.build({{"y", y}}, {.instruction_set = set, .threads = 1}));
  session.set_input(0, x.view());
  session.run();
  while (state.KeepRunning()) session.run();
}

}  // namespace

bool time_kernels(const TimeOptions& options, const Names& instruction_sets) {
  for (const Kernel& kernel : kernels()) {
    for (const std::string& set : instruction_sets) {
      benchmark::RegisterBenchmark((kernel.name + "/" + set).c_str(), time_kernel, kernel, set)
          ->Unit(benchmark::kMicrosecond)
          ->MinTime(options.seconds);
    }
  }
  return benchmark::RunSpecifiedBenchmarks(options.filter) > 0;
}

}  // namespace harness
