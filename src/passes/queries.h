// Questions that several rewrites ask about a node and its constant inputs.
#pragma once

#include <optional>

#include "graph/operator.h"

namespace fourlane {

// Whether `id` is given, and has any float type.
bool is_float(const Graph& graph, ValueId id);

// Whether `id` is a constant of one element, of any rank.
bool is_single_constant(const Graph& graph, ValueId id);

bool is_constant_or_absent(const Graph& graph, ValueId id);

// The value of a single float32 or float64 constant that broadcasts against `other_operand` without
// changing its shape. Where the rank of that is unknown, it is taken to be at least `least_rank`.
std::optional<float> broadcast_scalar(const Graph& graph, ValueId id, ValueId other_operand,
                                      int least_rank = 0);

struct Scaling {
  ValueId operand = no_value;
  float factor = 1;
};
// What a node computes if it multiplies or divides by such a constant. For any other node, and for
// null, there is no operand.
Scaling scaling_of(const Graph& graph, const Node* node, int least_rank = 0);

struct Bounds {
  float low, high;
};
// For a node on float32 that clamps, if its bounds are constants and not NaN.
std::optional<Bounds> clamp_bounds(const Graph& graph, const Node& node);

bool keeps_last_axis(const Node& transpose);

// Whether a gradient rule added the node.
inline bool is_of_backward_pass(const Node& node) {
  return is_full_engine() && node.origin.op_type.ends_with(" gradient");
}

}  // namespace fourlane
