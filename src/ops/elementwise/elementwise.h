// Elementwise steps that other operators build on.
#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

// What a node of an operator with Trait::unary does to floats.
descriptor::UnaryCall unary_call_of(const Graph& graph, const Node& node);

// As Planning::offload(), for an expression of one stage.
bool offload_stage(Planning& p, const Operand& x, const descriptor::Stage& stage, const Operand& y);

// float32, or for clamp and the functions from abs to reciprocal, float64. `y` may be `x`.
void emit_unary(Planning& p, kernels::Unary function, const Operand& x, const Operand& y,
                float alpha = 0, float beta = 0);

// Clamps floats, in place, to the range of an integer type of 8 or 16 bits. NaN stays, unless
// `lowers_nan` makes it the least value.
void emit_saturation(Planning& p, const Operand& x, DataType type, bool lowers_nan = false);

// Any number type. `a` and `b` broadcast to the shape of `y`, which may be either of them.
void emit_binary(Planning& p, kernels::Binary function, const Operand& a, const Operand& b,
                 const Operand& y);

// As emit_binary(), into a scratch tensor of the shape that both broadcast to.
Operand combined(Planning& p, kernels::Binary function, const Operand& a, const Operand& b);

}  // namespace fourlane
