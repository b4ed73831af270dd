#include "api/program.h"

#include "base/fail.h"
#include "passes/passes.h"
#include "runtime/fold.h"

namespace fourlane {
namespace {

const kernels::KernelSet& kernel_set_named(const std::string& name) {
  for (const kernels::KernelSet* set : kernels::supported_sets()) {
    if (name.empty() || name == set->name) return *set;
  }
  fail(ErrorCode::unsupported, "instruction set {} is not available here", Quoted{name});
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const kernels::KernelSet* set : kernels::supported_sets()) names.emplace_back(set->name);
  return names;
}

void compile(Program& program, const ModelOptions& options) {
  Graph& graph = program.graph;
  program.kernels = &kernel_set_named(options.instruction_set);
  program.pool = &ThreadPool::shared(options.threads);
  program.max_loop_iterations = options.max_loop_iterations;
  for (const GraphInput& input : graph.inputs) {
    if (!input.is_live) program.inputs.push_back(input.port);
  }
  if (!options.optimize) return;

  const auto tidy = [&](QuantizedWeights quantized) {
    remove_dead_nodes(graph);
    fold_constants(graph, *program.kernels, quantized);
  };
  for (const auto rewrite :
       {delay_dequantization, fuse_quantized_products, fuse_quantized_softmax, keep_quantized}) {
    tidy(QuantizedWeights::keep);
    rewrite(graph);
  }
  for (const auto rewrite :
       {recognize_functions, fuse_attention, move_channels_last, fuse_epilogues,
        fuse_requantization, fold_transposes, choose_winograd, fuse_chains, pack_weights}) {
    tidy(QuantizedWeights::expand);
    rewrite(graph);
  }
  tidy(QuantizedWeights::expand);
}

}  // namespace fourlane
