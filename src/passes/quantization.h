// What the rewrites of quantized graphs know of a scale and a zero point.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace fourlane {

// The parameters of an 8-bit tensor that has one constant scale and one constant zero point. The
// scale is a positive float32, and far from overflow and underflow.
struct Quantization {
  DataType type;
  float scale;
  int32_t zero_point;

  bool operator==(const Quantization&) const = default;
  // As scalar constants.
  ValueId scale_value(Builder& builder) const { return builder.real(scale); }
  ValueId zero_point_value(Builder& builder) const;
};

// Each of these three gives nothing unless the parameters are of that kind.

// `zero_point` may be absent.
std::optional<Quantization> constant_quantization(const Graph& graph, DataType type, ValueId scale,
                                                  ValueId zero_point);
// That of the node's result, if it is a QuantizeLinear from float32.
std::optional<Quantization> quantizes_to(const Graph& graph, const Node& node);
// That of the node's input, if it is a DequantizeLinear to float32. `node` may be null.
std::optional<Quantization> dequantizes_from(const Graph& graph, const Node* node);

// Whether a DequantizeLinear has one scale and one zero point for all its elements.
bool is_per_tensor(const Graph& graph, const Node& dequantize);

}  // namespace fourlane
