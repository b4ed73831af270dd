// A chain is a node whose block holds its links. A product takes links into a block in the same
// way, but only those whose other operand is a single constant.
#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

// Longer ones gain nothing more, and would make planning quadratic.
constexpr size_t most_links = 16;

class ChainRewrite {
 public:
  explicit ChainRewrite(Graph& graph)
      : graph_(graph), reads_(count_reads(graph)), heads_(graph.values.size()) {}

  void run(Subgraph& block) {
    for (Node& node : block.nodes) {
      const bool links = is_link(node);
      for (size_t side = 0; links && side < (node.op->has(Trait::binary) ? 2u : 1u); ++side) {
        if (join(node, side)) break;
      }
      if (links || takes_activations(node)) heads_[node.output()] = &node;
    }
    for (const Node& node : block.nodes) {
      if (node.output() < heads_.size()) heads_[node.output()] = nullptr;
    }
    drop_moved_nodes(block);
  }

 private:
  bool is_link(const Node& node) const {
    if (!node.op->has(Trait::unary | Trait::binary) ||
        graph_.values[node.output()].type != DataType::float32)
      return false;
    if (node.op->has(Trait::binary)) return node.inputs.size() == 2 && !node.is("PRelu");
    return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId id) {
      const Tensor& bound = graph_.constant(id);
      return id == no_value ||
             (bound && bound.shape().elements() == 1 && !std::isnan(bound.elements<float>()[0]));
    });
  }

  bool takes_activations(const Node& node) const {
    const std::string_view name = node.op->name;
    return (node.is("MatMul") || node.is("Conv") || node.is("ConvTranspose") ||
            is_quantized_product(node) ||
            (name.starts_with(Registry::internal_prefix) && node.op->pack != nullptr)) &&
           graph_.values[node.output()].type == DataType::float32;
  }

  void add_link(Node& chain, Node link) const {
    for (const ValueId id : link.inputs) {
      const bool is_inner =
          !chain.subgraphs[0].outputs.empty() && id == chain.subgraphs[0].outputs[0];
      if (chain.is("fourlane.Chain") && id != no_value && !is_inner &&
          std::count(chain.inputs.begin(), chain.inputs.end(), id) == 0) {
        chain.inputs.push_back(id);
      }
    }
    // The chain gives the link's result, and the block gives a value of its own.
    chain.outputs = link.outputs;
    const Value result = graph_.values[link.output()];
    graph_.values.push_back(result);
    chain.subgraphs[0].outputs = link.outputs = {static_cast<ValueId>(graph_.values.size() - 1)};
    chain.subgraphs[0].nodes.push_back(std::move(link));
  }

  // Replaces `node` with what produces its input `side`, followed by the node.
  bool join(Node& node, size_t side) {
    const ValueId flowing = node.inputs[side];
    Node* const head = flowing < heads_.size() && reads_[flowing] == 1 ? heads_[flowing] : nullptr;
    if (head == nullptr ||
        (!head->subgraphs.empty() && head->subgraphs[0].nodes.size() == most_links))
      return false;
    const bool is_product = takes_activations(*head);
    if (is_product && node.op->has(Trait::binary) &&
        !scalar_beside(graph_, node.inputs[1 - side], flowing))
      return false;

    Node chain = std::exchange(*head, Node());
    heads_[flowing] = nullptr;
    if (is_product && chain.subgraphs.empty()) {
      chain.op = fused_form(graph_, chain.op);
      Subgraph& block = chain.subgraphs.emplace_back();
      block.inputs = block.outputs = {flowing};
    } else if (chain.subgraphs.empty()) {
      Node first = std::exchange(chain, Node());
      chain.op = graph_.registry->find("fourlane.Chain");
      chain.origin = first.origin;
      chain.subgraphs.emplace_back();
      add_link(chain, std::move(first));
    }
    node.inputs[side] = chain.subgraphs[0].outputs[0];
    add_link(chain, std::move(node));
    node = std::move(chain);
    return true;
  }

  Graph& graph_;
  std::vector<uint32_t> reads_;
  // The node in this block that gives a value, if a link may follow it.
  std::vector<Node*> heads_;
};

}  // namespace

void fuse_chains(Graph& graph) {
  ChainRewrite rewrite(graph);
  for_each_subgraph(graph.body, [&](Subgraph& block) { rewrite.run(block); });
}

}  // namespace fourlane
