#include "passes/quantization.h"

#include "passes/queries.h"

namespace fourlane {
namespace {

// Of a node that converts between these two values, in either direction.
std::optional<Quantization> quantization_between(const Graph& graph, const Node& node,
                                                 ValueId quantized, ValueId floats) {
  if (graph.values[floats].type != DataType::float32 || node.attributes.integer("precision") != 0)
    return std::nullopt;
  return constant_quantization(graph, graph.values[quantized].type, node.input(1), node.input(2));
}

}  // namespace

ValueId Quantization::zero_point_value(Builder& builder) const {
  const auto byte = static_cast<uint8_t>(zero_point);
  return builder.graph().add_constant(Tensor({type, {}, &byte}));
}

std::optional<Quantization> constant_quantization(const Graph& graph, DataType type, ValueId scale,
                                                  ValueId zero_point) {
  if ((only(type) & types::bytes) == 0 || !is_single_constant(graph, scale) ||
      graph.constant(scale).type() != DataType::float32 ||
      (zero_point != no_value && !is_single_constant(graph, zero_point))) {
    return std::nullopt;
  }
  // Within these bounds, products and quotients of three scales are ordinary floats too.
  const float value = graph.constant(scale).elements<float>()[0];
  if (!(value > 1e-15f && value < 1e8f)) return std::nullopt;
  const int32_t byte =
      zero_point != no_value ? graph.constant(zero_point).elements<uint8_t>()[0] : 0;
  return Quantization{type, value, type == DataType::int8 && byte > 127 ? byte - 256 : byte};
}

std::optional<Quantization> quantizes_to(const Graph& graph, const Node& node) {
  if (!node.is("QuantizeLinear")) return std::nullopt;
  return quantization_between(graph, node, node.output(), node.inputs[0]);
}

std::optional<Quantization> dequantizes_from(const Graph& graph, const Node* node) {
  if (node == nullptr || !node->is("DequantizeLinear")) return std::nullopt;
  return quantization_between(graph, *node, node->inputs[0], node->output());
}

bool is_per_tensor(const Graph& graph, const Node& dequantize) {
  const auto has_one = [&](ValueId id) {
    return id == no_value || graph.values[id].rank == 0 || is_single_constant(graph, id);
  };
  return has_one(dequantize.input(1)) && has_one(dequantize.input(2));
}

}  // namespace fourlane
