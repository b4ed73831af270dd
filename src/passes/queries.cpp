#include "passes/queries.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fourlane {

bool is_float(const Graph& graph, ValueId id) {
  return id != no_value && is_floating(graph.values[id].type);
}

bool is_single_constant(const Graph& graph, ValueId id) {
  return graph.constant(id) && graph.constant(id).shape().elements() == 1;
}

bool is_constant_or_absent(const Graph& graph, ValueId id) {
  return id == no_value || graph.constant(id);
}

std::optional<float> broadcast_scalar(const Graph& graph, ValueId id, ValueId other_operand,
                                      int least_rank) {
  const Tensor& constant = graph.constant(id);
  const int rank = std::max(least_rank, graph.values[other_operand].rank);
  if (constant.shape().elements() != 1 || static_cast<int>(constant.shape().rank()) > rank)
    return std::nullopt;
  if (constant.type() == DataType::float32) return constant.elements<float>()[0];
  if (constant.type() == DataType::float64)
    return static_cast<float>(constant.elements<double>()[0]);
  return std::nullopt;
}

Scaling scaling_of(const Graph& graph, const Node* node, int least_rank) {
  if (node == nullptr) return {};
  const bool divides = node->is("Div");
  if (!divides && !node->is("Mul")) return {};
  for (size_t side = 0; side < (divides ? 1u : 2u); ++side) {
    const ValueId operand = node->inputs[side];
    if (const std::optional<float> scalar =
            broadcast_scalar(graph, node->inputs[1 - side], operand, least_rank)) {
      return {operand, divides ? 1 / *scalar : *scalar};
    }
  }
  return {};
}

std::optional<Bounds> clamp_bounds(const Graph& graph, const Node& node) {
  if (!node.op->has(Trait::clamps)) return std::nullopt;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const bool is_relu = node.op->inputs.size() == 1;
  Bounds bounds{is_relu ? 0 : -infinity, infinity};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_value) continue;
    if (!is_single_constant(graph, node.inputs[i])) return std::nullopt;
    const float bound = graph.constant(node.inputs[i]).elements<float>()[0];
    if (std::isnan(bound)) return std::nullopt;
    (i == 1 ? bounds.low : bounds.high) = bound;
  }
  return bounds;
}

bool keeps_last_axis(const Node& transpose) {
  const Integers& order = transpose.attributes.integers("perm");
  return !order.empty() && order.back() + 1 == std::ssize(order);
}

}  // namespace fourlane
