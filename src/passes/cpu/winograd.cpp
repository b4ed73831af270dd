// Winograd's method makes the weights larger, so all of a model's convolutions share one budget: as
// much again as its constants take. That makes this a sweep over the graph, and not a local rule.
#include <algorithm>

#include "graph/product_inputs.h"
#include "passes/cpu/exact_sums.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

// With fewer, the transforms cost more than the products save.
constexpr size_t least_channels = 16;
// Wider layers tend to have images too small for large tiles, and weights too large to read again.
constexpr uint64_t most_filters_for_large_tiles = uint64_t{256} * 256;

// The weights must be signed around 0, and few enough for four times a sum to fit 32 bits.
bool suits_in_integers(const Graph& graph, const Node& node) {
  constexpr size_t most_inputs = 1024;
  const Tensor& filters = graph.constant(node.inputs[weights]);
  const Shape& shape = filters.shape();
  const ValueId zero_points = node.input(weight_zero_points);
  const Tensor& zeros = graph.constant(zero_points);
  return filters.type() == DataType::int8 && shape.rank() == 4 && shape[1] % 16 == 0 &&
         shape[1] <= most_inputs && shape.elements(0, 2) <= most_filters_for_large_tiles &&
         (zero_points == no_value ||
          (zeros && (zeros.shape().elements() == 1 || zeros.shape().elements() == shape[0]) &&
           std::ranges::all_of(zeros.elements<int8_t>(), [](int8_t zero) { return zero == 0; })));
}

// Along one axis the weights stay as they are, so planning makes the choice, once it knows the
// length.
bool suits_along_one_axis(const Graph& graph, const Node& node) {
  const Shape& shape = graph.constant(node.input(weights)).shape();
  return node.op->has(Trait::direct_convolution) && shape.rank() == 3 && shape[2] >= 3 &&
         std::min(shape[0], shape[1]) >= least_channels && shape[0] % 4 == 0 && shape[1] % 4 == 0 &&
         node.attributes.integer("group", 1) == 1;
}

bool suits(const Graph& graph, const Node& node, const std::vector<uint8_t>& is_exact) {
  if (!node.op->has(Trait::direct_convolution) || node.on_device ||
      graph.values[node.inputs[weights]].packed)
    return false;
  const bool is_integer = node.op->has(Trait::integer_product);
  // In integers, the method is exact too.
  if (is_integer ? !suits_in_integers(graph, node) : is_exact[node.output()] != 0) return false;
  const Tensor& filters = graph.constant(node.inputs[weights]);
  const Shape& shape = filters.shape();
  if (filters.type() == DataType::float64 || shape.rank() != 4 || shape[2] != 3 || shape[3] != 3 ||
      std::min(shape[0], shape[1]) < least_channels || node.attributes.integer("group", 1) != 1) {
    return false;
  }
  for (const char* name : {"strides", "dilations"}) {
    const Integers& list = node.attributes.integers(name);
    if (std::count(list.begin(), list.end(), 1) != std::ssize(list)) return false;
  }
  return true;
}

}  // namespace

// Tiles of 2 make 16 weights of 9, and tiles of 4 make 36. The narrowest layers get those first.
void choose_winograd(Graph& graph) {
  const std::vector<uint8_t> is_exact = find_exact_sums(graph);
  std::vector<Node*> chosen;
  for_each_subgraph(graph.body, [&](Subgraph& subgraph) {
    for (Node& node : subgraph.nodes) {
      if (suits(graph, node, is_exact)) chosen.push_back(&node);
      if (suits_along_one_axis(graph, node) && is_exact[node.output()] == 0)
        node.attributes.set_integer("winograd", 1);
    }
  });
  uint64_t spare = constant_bytes(graph) / sizeof(float);
  const auto filters_of = [&](const Node* node) {
    return uint64_t{graph.constant(node->inputs[weights]).shape().elements(0, 2)};
  };
  const auto upgrade = [&](Node* node, const char* op_name, uint64_t more_weights) {
    if (more_weights * filters_of(node) > spare) return;
    spare -= more_weights * filters_of(node);
    node->op = graph.use_operator(op_name);
  };
  for (Node* node : chosen) {
    // Nine 8-bit weights become 16 of twice the width, which is about as much as 6 more floats.
    if (node->op->has(Trait::integer_product)) {
      upgrade(node, "fourlane.IntegerWinograd", 6);
    } else {
      // The new weights are float32. Nine half floats free only the room of about 4 of those.
      const bool from_half = is_half(graph.values[node->inputs[weights]].type);
      upgrade(node, "fourlane.Winograd2", 16 - (from_half ? 4 : 9));
    }
  }
  for (uint64_t most = 1; most <= most_filters_for_large_tiles; most *= 2) {
    for (Node* node : chosen) {
      if (node->is("fourlane.Winograd2") && filters_of(node) <= most)
        upgrade(node, "fourlane.Winograd4", 36 - 16);
    }
  }
}

}  // namespace fourlane
