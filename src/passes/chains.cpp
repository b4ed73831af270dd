// A chain is a node whose subgraph holds elementwise nodes, its stages, so that the data goes
// through memory once. A product takes stages into a subgraph in the same way, but only those whose
// other operand is a single constant.
#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/passes.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

constexpr const char* chain_name = "fourlane.Chain";
// Longer chains gain nothing more, and would make planning quadratic.
constexpr size_t most_stages = 16;

bool can_be_stage(const Rewriter& r, const Node& node) {
  if (!node.op->has(Trait::unary | Trait::binary) || r.type(node.output()) != DataType::float32)
    return false;
  if (node.op->has(Trait::binary)) return node.inputs.size() == 2;
  // The further inputs of a unary node, such as the bounds of Clip, are built into the stage.
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId id) {
    return id == no_value ||
           (is_single_constant(r.graph(), id) && !std::isnan(r.constant(id).elements<float>()[0]));
  });
}

// Whether `stage`, which reads the result of `head` as its input `side`, can become part of it.
bool can_append(const Rewriter& r, const Node& head, const Node& stage, size_t side) {
  if (!head.subgraphs.empty() && head.subgraphs[0].nodes.size() == most_stages) return false;
  if (!head.op->has(Trait::takes_activations)) return head.is(chain_name) || can_be_stage(r, head);
  return r.type(head.output()) == DataType::float32 &&
         (stage.op->has(Trait::unary) ||
          broadcast_scalar(r.graph(), stage.inputs[1 - side], head.output()));
}

void append(Graph& graph, Node& head, Node stage) {
  Subgraph& stages = head.subgraphs[0];
  // A chain lists all that its stages read from outside. A product's read only constants.
  for (const ValueId id : stage.inputs) {
    const bool is_inner = !stages.outputs.empty() && id == stages.outputs[0];
    if (head.is(chain_name) && id != no_value && !is_inner &&
        std::count(head.inputs.begin(), head.inputs.end(), id) == 0) {
      head.inputs.push_back(id);
    }
  }
  // The head takes over the stage's output, so the stage needs a value of its own.
  head.outputs = stage.outputs;
  const Value result = graph.values[stage.output()];
  graph.values.push_back(result);
  stages.outputs = stage.outputs = {static_cast<ValueId>(graph.values.size() - 1)};
  stages.nodes.push_back(std::move(stage));
}

// Gives a node the subgraph that stages are appended to, unless it has one.
Node with_subgraph(Graph& graph, Node node) {
  if (!node.subgraphs.empty()) return node;
  if (node.op->has(Trait::takes_activations)) {
    Subgraph& stages = node.subgraphs.emplace_back();
    stages.inputs = stages.outputs = node.outputs;
    return node;
  }
  Node chain;
  chain.op = graph.use_operator(chain_name);
  chain.origin = node.origin;
  chain.subgraphs.emplace_back();
  append(graph, chain, std::move(node));
  return chain;
}

bool fuse(Rewriter& r, const Node& node) {
  if (!can_be_stage(r, node)) return false;
  for (size_t side = 0; side < (node.op->has(Trait::binary) ? 2u : 1u); ++side) {
    const Node* const producer = r.single_use_producer(node.inputs[side]);
    if (producer == nullptr || !can_append(r, *producer, node, side)) continue;
    Node head = with_subgraph(r.graph(), r.take_producer(node.inputs[side]));
    Node stage = node;
    stage.inputs[side] = head.subgraphs[0].outputs[0];
    append(r.graph(), head, std::move(stage));
    const char* const fused_form = head.op->fused_form;
    r.add(std::move(head), fused_form);
    return true;
  }
  return false;
}

}  // namespace

void fuse_chains(Graph& graph) { Rewriter::run(graph, fuse); }

}  // namespace fourlane
