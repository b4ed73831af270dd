// The passes that suit any device. None changes what a graph computes, and a graph runs without any
// of them. Each may leave nodes on constants, to be folded, and nodes that nothing reads.
#pragma once

#include "graph/operator.h"

namespace fourlane {

// Also frees the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Lets the readers of the chosen nodes read their first input instead, in the outermost subgraph.
// Unlike the others, this may change the results, as when it takes out Dropout.
void bypass(Graph& graph, bool (*passes_on)(const Node&));

// Moves a DequantizeLinear behind the nodes that only select among its results, so that a quantized
// table is never dequantized whole.
void delay_dequantization(Graph& graph);

// Gives products of 8-bit values, and products by quantized weights, to their kernels.
void fuse_quantized_products(Graph& graph);

// Makes DequantizeLinear, Softmax or LogSoftmax, and QuantizeLinear into the quantized kernel.
void fuse_quantized_softmax(Graph& graph);

// Keeps data in 8 bits through activations, arithmetic, pooling and Concat.
void keep_quantized(Graph& graph);

// Finds SiLU, HardSwish, GELU and the layer normalizations where an exporter has decomposed them.
void recompose_operators(Graph& graph);

// Makes a product, a softmax and a product into one node, with the scale, the mask and the
// transposes around them.
void fuse_attention(Graph& graph);

// Keeps images channels-last from one convolution or pooling to the next.
void move_channels_last(Graph& graph);

// Moves a following scale, bias, residual and clamp into a matrix product or a convolution.
void fuse_epilogues(Graph& graph);

// Lets a matrix product read its factors through the Transpose before them.
void fold_transposes(Graph& graph);

// Joins elementwise nodes, each the only reader of the one before, to one another or to a product.
void fuse_chains(Graph& graph);

// Calls visit(subgraph) for this one and for the branches and loop bodies within it, inner ones
// first. The subgraphs of fused nodes are left out, since their kernels rely on them as they are.
template <class Visit>
void for_each_subgraph(Subgraph& subgraph, Visit&& visit) {
  for (Node& node : subgraph.nodes) {
    if (!node.op->has(Trait::control_flow)) continue;
    for (Subgraph& inner : node.subgraphs) for_each_subgraph(inner, visit);
  }
  visit(subgraph);
}

}  // namespace fourlane
