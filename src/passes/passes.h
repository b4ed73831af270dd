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

// Whether the large constants of products stay in 16 bits. Unpacked, the CPU widens them in each
// run.
enum class HalfWeights : uint8_t { keep, widen };

// Carries half floats as float32 from one operator to the next. It changes the results, and must
// come before any constant is folded.
void widen_half_floats(Graph& graph, HalfWeights half_weights);

// Moves a DequantizeLinear behind the nodes that only select among its results, so that a quantized
// table is never dequantized whole.
void delay_dequantization(Graph& graph);

// Gives the operators that multiply 8-bit values, such as MatMulInteger, to the 8-bit kernel.
void fuse_integer_products(Graph& graph);

// Gives a float product whose factors come from DequantizeLinear to the 8-bit kernel, or to the one
// for weights in blocks.
void fuse_dequantized_products(Graph& graph);

// Makes DequantizeLinear, Softmax or LogSoftmax, and QuantizeLinear into the quantized kernel.
void fuse_quantized_softmax(Graph& graph);

// Keeps data in 8 bits through activations, arithmetic, pooling and Concat.
void keep_quantized(Graph& graph);

// Finds SiLU, HardSwish, GELU, the layer normalizations and atan2 where an exporter has decomposed
// them.
void recompose_operators(Graph& graph);

// Makes a product, a softmax and a product into one node, with the scale, the mask and the
// transposes around them.
void fuse_attention(Graph& graph);

// Cuts the named outputs down to the last position on their second-to-last axis. Unlike the others,
// this changes the results.
void keep_last_position(Graph& graph, std::span<const std::string> outputs);

// Makes that cut as early as it can, before the nodes that treat each position alone.
void hoist_last_position(Graph& graph);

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
