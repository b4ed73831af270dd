// What the products by weights in blocks share: their attributes, and the checks of their inputs.
#pragma once

#include "kernels/kernels.h"
#include "plan/planning.h"

namespace fourlane {

// The attribute "block_size". Throws `badModel` unless it is a power of two from 16.
size_t block_size_in(const Attributes& attributes);

// The sizes that the attributes give, with no addresses.
kernels::BlockWeights block_layout_of(const Attributes& attributes);

// Throws unless the weights, the bias, the scales and the zero points fit the layout.
void check_block_operands(const Planning& p, const kernels::BlockWeights& layout);

// The shape of input 0 times the weights.
Shape block_product_shape(const Planning& p, const kernels::BlockWeights& layout);

}  // namespace fourlane
