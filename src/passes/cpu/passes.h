// The passes that prepare nodes for the CPU's kernels. They run after fusion and placement, and
// leave alone any node that is on another device.
#pragma once

#include "graph/graph.h"

namespace fourlane {

// Lets an integer product give the 8-bit result of the QuantizeLinear that follows it.
void fuse_requantization(Graph& graph);

// Takes the zero point out of unsigned 8-bit weights, where signed ones can hold the result.
void center_weights(Graph& graph);

// Chooses Winograd's method for convolutions that gain by it, without doubling the weights.
void choose_winograd(Graph& graph);

// Takes the transposes from around a lone convolution or pooling, so that it may stay planar.
void allow_planar(Graph& graph);

// Gives products by constant weights in blocks to the kernel that rounds the other factor to 8
// bits.
void round_activations(Graph& graph);

// Puts a packing node before each constant weight.
void pack_weights(Graph& graph);

}  // namespace fourlane
