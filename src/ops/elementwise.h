// Elementwise steps that other operators build on.
#pragma once

#include "ops/loops.h"

namespace fourlane {

// float32 only. `y` may be `x`.
void emit_unary(Planning& p, kernels::Unary function, const Operand& x, const Operand& y,
                float alpha = 0, float beta = 0);

// Any number type. `a` and `b` broadcast to the shape of `y`, which may be either of them.
void emit_binary(Planning& p, kernels::Binary function, const Operand& a, const Operand& b,
                 const Operand& y);

// The loops of y = f(a, b), and the last two of them as a kernel takes them.
struct BinaryLoops {
  LoopNest nest;
  kernels::BinaryRows rows;
};
BinaryLoops make_binary_loops(Planning& p, const Shape& a, const Shape& b, const Shape& y);

}  // namespace fourlane
