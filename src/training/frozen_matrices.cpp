#include "training/frozen_matrices.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/operator.h"

namespace fourlane {
namespace {

// Copies of smaller matrices, and of all that a smaller model has, are worth their memory.
constexpr size_t least_elements = 1 << 16;
constexpr size_t least_quantized_elements = 1 << 14;
constexpr uint64_t least_model_bytes = 32 << 20;

bool is_quantized_weights(const Value& value) {
  return (only(value.type) & (types::bytes | types::nibbles)) != 0 &&
         value.constant.shape().elements() >= least_quantized_elements;
}

// The constant that a value is, but for dequantizing, widening and transposing.
struct Source {
  ValueId matrix = no_value;
  bool is_transposed = false;
  // These are for a quantized matrix.
  ValueId scales = no_value, zero_points = no_value;
  size_t axis = 0, block_size = 0;
};

// It has no matrix unless fourlane.UnpackedMatMul can read what the node does.
Source dequantized_source(const Graph& graph, const Node& node) {
  const Value& values = graph.values[node.inputs[0]];
  const Shape& shape = values.constant.shape();
  const int64_t given_axis = node.attributes.integer("axis", 1);
  if (!is_nibble(values.type) || !is_quantized_weights(values) || shape.rank() != 2 ||
      shape[0] == 1 || given_axis < -2 || given_axis > 1)
    return {};
  auto axis = static_cast<size_t>(given_axis & 1);
  int64_t given_size = node.attributes.integer("block_size");
  // A scale for each position along one axis makes a single block of the other.
  if (given_size == 0) axis = 1 - axis;
  if (given_size == 0 || std::cmp_greater(given_size, shape[axis]))
    given_size = static_cast<int64_t>(shape[axis]);
  const auto size = static_cast<size_t>(given_size);
  if (given_size < 0 || shape[1] % 4 != 0 || (axis == 1 && size % 4 != 0)) return {};
  const size_t blocks = ((shape[axis] - 1) / size + 1) * shape[1 - axis];
  for (const ValueId id : std::span(node.inputs).subspan(1)) {
    if (id != no_value && graph.constant(id).shape().elements() != blocks) return {};
  }
  const ValueId scales = node.inputs[1];
  if (!is_floating(graph.values[scales].type) || !is_floating(graph.values[node.output()].type))
    return {};
  return {node.inputs[0], false, scales, node.input(2), axis, size};
}

// For a node that only widens or transposes a matrix: whether it swaps the axes.
std::optional<bool> transposes(const Graph& graph, const Node& node) {
  if (node.is("Cast") && graph.values[node.output()].type == DataType::float32) return false;
  if (!node.is("Transpose")) return std::nullopt;
  const Integers& order = node.attributes.integers("perm");
  if (order.empty() || order == Integers{1, 0}) return true;
  return order == Integers{0, 1} ? std::optional(false) : std::nullopt;
}

// `sources` has an entry for each value.
void rewrite_products(Graph& graph, Subgraph& subgraph, std::vector<Source>& sources,
                      bool dequantizes) {
  for (Node& node : subgraph.nodes) {
    for (Subgraph& inner : node.subgraphs) rewrite_products(graph, inner, sources, dequantizes);
    if (dequantizes && node.is("DequantizeLinear"))
      sources[node.output()] = dequantized_source(graph, node);
    if (const std::optional<bool> swaps = transposes(graph, node))
      (sources[node.output()] = sources[node.inputs[0]]).is_transposed ^= *swaps;
    if (!node.is("MatMul") || graph.values[node.output()].type != DataType::float32) continue;
    const Source& source = sources[node.inputs[1]];
    if (source.matrix == no_value) continue;
    const size_t columns = graph.constant(source.matrix).shape()[source.is_transposed ? 0 : 1];
    node.op = graph.use_operator("fourlane.UnpackedMatMul");
    node.inputs[1] = source.matrix;
    node.attributes.set_integer("N", static_cast<int64_t>(columns))
        .set_integer("transposed", source.is_transposed ? 1 : 0);
    if (source.scales == no_value) continue;
    node.set_input(4, source.scales);
    node.set_input(5, source.zero_points);
    node.attributes.set_integer("axis", static_cast<int64_t>(source.axis))
        .set_integer("block_size", static_cast<int64_t>(source.block_size));
  }
}

}  // namespace

void read_matrices_in_place(Graph& graph, const ModelOptions& options, bool is_for_inference) {
  if (std::ranges::none_of(graph.values, is_quantized_weights) &&
      (is_for_inference || constant_bytes(graph) < least_model_bytes))
    return;
  std::vector<Source> sources(graph.values.size());
  for (ValueId id = 0; id < sources.size(); ++id) {
    const Tensor& constant = graph.constant(id);
    if (constant.shape().rank() == 2 && constant.shape().elements() >= least_elements &&
        (constant.type() == DataType::float32 || is_half(constant.type())))
      sources[id].matrix = id;
  }
  // At any other precision, compile() widens the scales.
  rewrite_products(graph, graph.body, sources,
                   !is_for_inference && options.precision != Precision::exact);
}

}  // namespace fourlane
