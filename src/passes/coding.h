// What the rewrites of quantized graphs know of a scale and a zero point.
#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace fourlane {

// Bytes with one constant scale, which is a positive and ordinary float32, and one constant zero
// point.
struct Quantization {
  DataType type;
  float scale;
  int32_t zero_point;

  bool operator==(const Quantization&) const = default;
  // As constants without axes.
  ValueId scale_value(Builder& builder) const { return builder.real(scale); }
  ValueId zero_point_value(Builder& builder) const;
};

// `zero_point` may be left out.
std::optional<Quantization> constant_quantization(const Graph& graph, DataType type, ValueId scale,
                                                  ValueId zero_point);
// That of a QuantizeLinear from float32, or of a DequantizeLinear to it. `node` may be null.
std::optional<Quantization> constant_quantization(const Graph& graph, const Node* node);

// Whether `id` is a constant of one element.
bool is_single(const Graph& graph, ValueId id);

// Whether a DequantizeLinear has one scale and one zero point for all its elements.
bool is_per_tensor(const Graph& graph, const Node& dequantize);

}  // namespace fourlane
