// What rewrites and other stages may assume of an operator. They ask for these, and keep no lists
// of names, so that a new operator takes part by declaring them in its row.
#pragma once

#include <cstdint>

namespace fourlane {

// A row joins several with "|".
enum class Trait : uint32_t {
  none = 0,

  // On float32 it is the kernels::Unary that its `variant` names. Any further inputs are scalars.
  unary = 1 << 0,
  // On two float32 inputs that broadcast, it is the kernels::Binary that its `variant` names.
  binary = 1 << 1,
  // Its two inputs may be exchanged.
  commutative = 1 << 2,
  // It limits input 0 to the bounds in inputs 1 and 2. With no such inputs in its row, it is Relu.
  clamps = 1 << 3,

  // Its result holds each element of input 0 once, in another order or shape.
  rearranges = 1 << 4,
  // Each element of a result is one of input 0, whatever their values. Some may be left out, or
  // repeated.
  selects = 1 << 5,
  // It joins all of its inputs along one axis.
  concatenates = 1 << 6,
  // It reads the shape of input 0, and none of its elements.
  reads_only_shape = 1 << 7,
  // Its last input lists the sizes of its result.
  takes_shape = 1 << 8,

  // A matrix product or a convolution of input 0 by the weights in input 1. It, or its
  // `fused_form`, takes a bias as input 2, a residual as input 3, and bounds as "low" and "high".
  takes_epilogue = 1 << 9,
  // It, or its `fused_form`, applies the elementwise nodes of a subgraph to its result.
  takes_activations = 1 << 10,
  // A product whose weights are quantized, so that no factor can be multiplied into them.
  quantized_weights = 1 << 11,
  // A product of 8-bit values by 8-bit weights.
  integer_product = 1 << 12,
  // Its weights are [inputs, outputs, ...], and not [outputs, inputs, ...].
  transposed_weights = 1 << 13,
  // It, or its `fused_form`, reads inputs 0 and 1 in the orders "a_order" and "b_order" of axes.
  takes_transposes = 1 << 14,
  // A convolution that sums each window as it stands, for which Winograd's method may stand in.
  direct_convolution = 1 << 15,

  // A normalization that takes a scale as input 1 and a bias as input 2. With "fused", they
  // broadcast as they would in a Mul and an Add.
  takes_scale_and_bias = 1 << 16,
  // A softmax, or its logarithm.
  softmax = 1 << 17,

  // Its subgraphs are branches or a loop's body, and not the nodes that were fused into it.
  control_flow = 1 << 18,
  // Its results differ from run to run, so it is never computed ahead.
  random = 1 << 19,
  // Its `infer` checks the sizes of constants, so it is called again when folding makes more.
  checks_constants = 1 << 20,
  // It checks input 0 and passes it on, so an exported model can do without it.
  only_checks = 1 << 21,
  // Outside training it passes input 0 on.
  only_for_training = 1 << 22,

  // A float32 product whose weights may be half floats, which it widens as it goes.
  takes_half_weights = 1 << 23,
  // Its result is a float that jumps, as Floor's does, so the least error in an input can show.
  discontinuous = 1 << 24,
  // It changes a part of input 0, and has to copy the rest unless it is the last to read that.
  updates = 1 << 25,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

}  // namespace fourlane
