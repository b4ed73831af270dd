#include "api/program.h"

#include <algorithm>

#include "api/session_containers.h"
#include "base/fail.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"
#include "passes/placement.h"
#include "runtime/fold.h"

namespace fourlane {
namespace {

const kernels::KernelSet& kernel_set_named(const std::string& name) {
  for (const kernels::KernelSet* set : kernels::supported_sets()) {
    if (name.empty() || name == set->name) return *set;
  }
  fail(ErrorCode::unsupported, "instruction set {} is not available here", Quoted{name});
}

struct Pass {
  const char* name;
  // Null for the placement of nodes, which needs the device too.
  void (*rewrite)(Graph&);
  // The most exact precision that it runs at. That is not `exact` if it regroups arithmetic.
  Precision from = Precision::standard;
  // Before each rewrite, dead nodes are removed and constants are folded. This says whether that
  // dequantizes constant weights.
  QuantizedWeights weights = QuantizedWeights::expand;
};

// In their order, each after the reason for its place.
constexpr Pass passes[] = {
    // Quantized models come first, while their weights are still quantized. A table that is only
    // gathered from must not look like the weights of a product.
    {"delay_dequantization", delay_dequantization, Precision::exact, QuantizedWeights::keep},
    // Products and softmax take their own QuantizeLinear and DequantizeLinear nodes, before
    // keep_quantized takes those that are left.
    {"fuse_integer_products", fuse_integer_products, Precision::exact, QuantizedWeights::keep},
    {"fuse_dequantized_products", fuse_dequantized_products, Precision::standard,
     QuantizedWeights::keep},
    {"fuse_quantized_softmax", fuse_quantized_softmax, Precision::standard, QuantizedWeights::keep},
    {"keep_quantized", keep_quantized, Precision::standard, QuantizedWeights::keep},

    // These look for nodes as exporters write them, so they precede the fusions that would take
    // some of those nodes away.
    {"recompose_operators", recompose_operators},
    {"fuse_attention", fuse_attention},
    // It knows the normalizations, but no product that has taken in other nodes.
    {"hoist_last_position", hoist_last_position, Precision::exact},
    // A convolution takes a bias or a residual only in its own layout.
    {"move_channels_last", move_channels_last, Precision::exact},
    {"fuse_epilogues", fuse_epilogues},
    // Attention and the layout have by now taken the transposes that they can.
    {"fold_transposes", fold_transposes, Precision::exact},
    // The last fusion, since it takes any elementwise node that the others have left.
    {"fuse_chains", fuse_chains, Precision::exact},

    // No pass above knows of a device. Those below are for the CPU, and skip the other's nodes.
    {"place_nodes", nullptr, Precision::exact},

    // It rescales the whole epilogue, so that must be complete.
    {"fuse_requantization", fuse_requantization},
    // Winograd's method in integers takes only the signed weights that this gives.
    {"center_weights", center_weights, Precision::exact},
    // It changes how weights are packed.
    {"choose_winograd", choose_winograd},
    // Winograd's method needs channels-last, so it chooses first.
    {"allow_planar", allow_planar},
    // These come last, since no other pass can read packed weights.
    {"round_activations", round_activations, Precision::fast},
    {"pack_weights", pack_weights, Precision::exact},
};

void run_passes(Program& program, const Pass* first, bool optimize, const PassObserver& observer) {
  Graph& graph = program.graph;
  const auto tidy = [&](QuantizedWeights weights) {
    if (!optimize) return;
    remove_dead_nodes(graph);
    fold_constants(graph, *program.kernels, weights, program.shared_constants);
  };
  for (const Pass& pass : std::span(first, std::end(passes))) {
    if (pass.rewrite != nullptr) {
      tidy(pass.weights);
      // The layers that keep_quantized makes have no descriptors.
      const bool suits_device = !program.attached || pass.rewrite != keep_quantized;
      if (optimize && program.precision >= pass.from && suits_device) pass.rewrite(graph);
    } else if (program.attached) {
      tidy(QuantizedWeights::expand);
      place_nodes(graph, program.attached->device);
    }
    if (observer) observer(pass.name, graph);
  }
  tidy(QuantizedWeights::expand);
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const kernels::KernelSet* set : kernels::supported_sets()) names.emplace_back(set->name);
  return names;
}

void compile(Program& program, const ModelOptions& options, const PassObserver& observer) {
  Graph& graph = program.graph;
  program.kernels = &kernel_set_named(options.instruction_set);
  program.pool = &ThreadPool::shared(options.threads);
  program.max_loop_iterations = options.max_loop_iterations;
  for (const GraphInput& input : graph.inputs) {
    if (!input.is_live) program.inputs.push_back(input.port);
  }
  if (is_full_engine()) leave_optionals_empty(graph);
  program.precision = options.precision;
  graph.may_regroup = options.optimize && options.precision != Precision::exact;
  keep_last_position(graph, options.last_position);
  // This pass changes the results, so a model gets it even without `optimize`.
  if (options.precision != Precision::exact)
    widen_half_floats(graph, options.optimize ? HalfWeights::keep : HalfWeights::widen);
  if (observer) observer("widen_half_floats", graph);
  run_passes(program, passes, options.optimize, observer);
}

void compile_for_cpu_alone(Program& program) {
  // The device itself stays, for the buffers of any session that is yet to be destroyed.
  program.attached.reset();
  for_each_subgraph(program.graph.body, [](Subgraph& subgraph) {
    for (Node& node : subgraph.nodes) node.on_device = false;
  });
  // It is too late to change engines, and lite has nothing faster.
  if (program.graph.registry->engine() == Engine::lite)
    program.precision = std::min(program.precision, Precision::standard);
  const Pass* placement = passes;
  while (placement->rewrite != nullptr) ++placement;
  run_passes(program, placement, /*optimize=*/true, {});
}

}  // namespace fourlane
