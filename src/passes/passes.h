// Rewrites of a graph. None changes what it computes, and a graph runs without any of them. Each
// may leave nodes on constants, to be folded, and nodes that nothing reads.
#pragma once

#include "graph/graph.h"

namespace fourlane {

// Also frees the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Makes DequantizeLinear, Softmax or LogSoftmax, and QuantizeLinear into the quantized kernel.
void fuse_quantized_softmax(Graph& graph);

// Keeps images channels-last from one convolution or pooling to the next.
void move_channels_last(Graph& graph);

// Moves a following scale, bias, residual and clamp into a matrix product or a convolution.
void fuse_epilogues(Graph& graph);

// Puts a packing node before each constant weight.
void pack_weights(Graph& graph);

// Calls rewrite(block) for each block, inner ones first.
template <class Rewrite>
void for_each_block(Block& block, Rewrite&& rewrite) {
  for (Node& node : block.nodes) {
    for (Block& inner : node.blocks) for_each_block(inner, rewrite);
  }
  rewrite(block);
}

}  // namespace fourlane
