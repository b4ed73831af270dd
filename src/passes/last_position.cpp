// A language model scores every position of a prompt, and only the last scores choose a token.
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/builder.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

constexpr const char* cut = "fourlane.LastPosition";

// How many of the node's first inputs have the positions of its results, if it treats each position
// alone. Otherwise 0.
size_t inputs_with_positions(const Graph& graph, const Node& node) {
  if (node.is(cut) || node.is("fourlane.BlockMatMul") || node.is("fourlane.TwoBitMatMul") ||
      node.is("com.microsoft.MatMulBnb4")) {
    return 1;
  }
  if (node.is("MatMul")) return graph.values[node.inputs[1]].rank == 2 ? 1 : 0;
  if (node.is("LayerNormalization") || node.op->has(Trait::takes_scale_and_bias)) {
    const int64_t axis = node.attributes.integer("axis", -1);
    const int rank = graph.values[node.inputs[0]].rank;
    return axis == -1 || (rank > 0 && axis == rank - 1) ? node.inputs.size() : 0;
  }
  if (node.op->has(Trait::binary) || node.is("fourlane.NoLarger")) return 2;
  return node.op->has(Trait::unary) || node.is("Cast") ? 1 : 0;
}

}  // namespace

void keep_last_position(Graph& graph, std::span<const std::string> outputs) {
  Builder builder(graph, graph.body);
  for (const std::string& name : outputs) {
    const auto port = std::ranges::find(graph.outputs, name, &Port::name);
    if (port == graph.outputs.end())
      fail(ErrorCode::bad_input, "lastPosition names {}, which is not an output", Quoted{name});
    if (port->shape) {
      if (port->shape->size() < 2)
        fail(ErrorCode::bad_input, "lastPosition names {}, which has under 2 axes", Quoted{name});
      port->shape->end()[-2] = 1;
    }
    ValueId& output = graph.body.outputs[port - graph.outputs.begin()];
    builder.set_origin({"LastPosition", name});
    output = builder.op(cut, {output});
  }
}

void hoist_last_position(Graph& graph) {
  // From the end: the nodes whose results are read only at the last position.
  std::vector<uint32_t> whole_reads = count_reads(graph);
  std::vector<uint32_t> is_cut(graph.values.size());
  std::vector<Node>& nodes = graph.body.nodes;
  for (size_t n = nodes.size(); n-- > 0;) {
    const Node& node = nodes[n];
    const auto is_read_whole = [&](ValueId id) { return id != no_value && whole_reads[id] > 0; };
    if (!node.is(cut) && std::ranges::any_of(node.outputs, is_read_whole)) continue;
    for (size_t i = 0; i < inputs_with_positions(graph, node); ++i) {
      if (node.inputs[i] != no_value) --whole_reads[node.inputs[i]];
      if (node.output() != no_value) is_cut[node.output()] = 1;
    }
  }
  // Such a node cuts the inputs that are still whole.
  Builder builder(graph, graph.body);
  for (Node& node : std::exchange(nodes, {})) {
    if (node.output() != no_value && is_cut[node.output()] != 0 && !node.is(cut)) {
      builder.set_origin(node.origin);
      for (size_t i = 0; i < inputs_with_positions(graph, node); ++i) {
        ValueId& input = node.inputs[i];
        if (input != no_value && is_cut[input] == 0) input = builder.op(cut, {input});
      }
    }
    nodes.push_back(std::move(node));
  }
}

}  // namespace fourlane
