// Rewrites of a graph. None changes what it computes, and a graph runs without any of them. Each
// may leave nodes on constants, to be folded, and nodes that nothing reads.
#pragma once

#include "graph/graph.h"

namespace fourlane {

// Also frees the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Lets the readers of the chosen nodes read their first input instead, in the outermost block.
// Unlike the others, this may change the results, as when it takes out Dropout.
void bypass(Graph& graph, bool (*passes_on)(const Node&));

// Moves a DequantizeLinear behind the nodes that only pick among its results, so that a quantized
// table is never expanded whole.
void delay_dequantization(Graph& graph);

// Gives products of 8-bit codes, and those by quantized weights, to their kernels.
void fuse_quantized_products(Graph& graph);

// Goes from codes to codes through activations, arithmetic, pooling and Concat.
void keep_quantized(Graph& graph);

// Lets an integer product give the codes of a following QuantizeLinear.
void fuse_requantization(Graph& graph);

// Makes DequantizeLinear, Softmax or LogSoftmax, and QuantizeLinear into the quantized kernel.
void fuse_quantized_softmax(Graph& graph);

// Finds SiLU, HardSwish, GELU and the layer normalizations where a model spells them out.
void recognize_functions(Graph& graph);

// Makes a product, a softmax and a product into one node, with the scale, the mask and the
// transposes around them.
void fuse_attention(Graph& graph);

// Keeps images channels-last from one convolution or pooling to the next.
void move_channels_last(Graph& graph);

// Moves a following scale, bias, residual and clamp into a matrix product or a convolution.
void fuse_epilogues(Graph& graph);

// Lets a matrix product read its factors through the Transpose before them.
void fold_transposes(Graph& graph);

// Chooses Winograd's method for convolutions that gain by it, without doubling the weights.
void choose_winograd(Graph& graph);

// Joins elementwise nodes, each the only reader of the one before, to one another or to a product.
void fuse_chains(Graph& graph);

// Puts a packing node before each constant weight.
void pack_weights(Graph& graph);

// Calls rewrite(block) for each block, inner ones first. Those of fused nodes are left as they are.
template <class Rewrite>
void for_each_subgraph(Subgraph& block, Rewrite&& rewrite) {
  for (Node& node : block.nodes) {
    if (!node.is("fourlane.If") && !node.is("fourlane.Loop")) continue;
    for (Subgraph& inner : node.subgraphs) for_each_subgraph(inner, rewrite);
  }
  rewrite(block);
}

}  // namespace fourlane
