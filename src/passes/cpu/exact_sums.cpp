// An error in the last bit of a sum does no harm unless something discontinuous reads it: a count
// of 8.999999 is cast to 8, and one of 1e-7 is greater than 0. So this goes backwards from such
// readers, through any operator but a product by trained weights, after which nothing is exact.
#include "passes/cpu/exact_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/operator.h"
#include "graph/product_inputs.h"
#include "passes/queries.h"

namespace fourlane {
namespace {

// Besides the operators that say so, one that turns floats into integers or booleans is. So is a
// fused node, a branch or a loop that holds one.
bool is_discontinuous(const Graph& graph, const Node& node) {
  for (const Subgraph& subgraph : node.subgraphs) {
    for (const Node& inner : subgraph.nodes) {
      if (is_discontinuous(graph, inner)) return true;
    }
  }
  if (!is_float(graph, node.input(0)) || node.op->has(Trait::reads_only_shape)) return false;
  return node.op->has(Trait::discontinuous) || std::ranges::any_of(node.outputs, [&](ValueId id) {
           return id != no_value && !is_float(graph, id);
         });
}

float weight_at(const Tensor& weights, size_t i) {
  if (weights.type() == DataType::float32) return weights.elements<float>()[i];
  const uint32_t bits = weights.elements<uint16_t>()[i];
  if (weights.type() == DataType::bfloat16) return std::bit_cast<float>(bits << 16);
  // The exponents of float16 and float32 are biased 112 apart.
  return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f;
}

enum class Weights : uint8_t {
  trained,
  // Positive, as in a blur, or simple fractions, as in an edge filter. Exact inputs still show.
  designed,
  // Whole numbers, or all alike: the product counts.
  counting,
};

Weights kind_of(const Tensor& weights) {
  if (weights.type() != DataType::float32 && !is_half(weights.type())) return Weights::trained;
  Weights kind = Weights::counting;
  for (size_t i = 0; i < weights.shape().elements(); ++i) {
    const float weight = weight_at(weights, i);
    if (weight == std::floor(weight) || weight == weight_at(weights, 0)) continue;
    if (weight < 0 && weight * 64 != std::floor(weight * 64)) return Weights::trained;
    kind = Weights::designed;
  }
  return kind;
}

void sweep(const Graph& graph, const Subgraph& subgraph, std::vector<uint8_t>& is_exact) {
  for (size_t i = subgraph.nodes.size(); i-- > 0;) {
    const Node& node = subgraph.nodes[i];
    bool matters = is_discontinuous(graph, node);
    for (const ValueId id : node.outputs) matters |= is_float(graph, id) && is_exact[id] != 0;
    const auto mark = [&](ValueId id) {
      if (matters && id != no_value) is_exact[id] = 1;
    };
    if (node.op->has(Trait::control_flow)) {
      for (const Subgraph& inner : node.subgraphs) {
        for (const ValueId id : inner.outputs) mark(id);
        sweep(graph, inner, is_exact);
      }
    }
    const Tensor& constant = graph.constant(node.input(weights));
    if (node.op->has(Trait::takes_epilogue) && constant) {
      const Weights kind = kind_of(constant);
      is_exact[node.output()] = matters || kind == Weights::counting ? 1 : 0;
      mark(node.input(residual));
      if (kind == Weights::trained) continue;
    }
    for (const ValueId id : node.inputs) mark(id);
  }
}

}  // namespace

std::vector<uint8_t> find_exact_sums(const Graph& graph) {
  std::vector<uint8_t> is_exact(graph.values.size());
  sweep(graph, graph.body, is_exact);
  return is_exact;
}

}  // namespace fourlane
