// A node goes to the device if that supports it. The exception is work on token ids and masks: the
// CPU has those, and checks indices, so computing them on the device would only add a readback.
#include "passes/placement.h"

#include <algorithm>

namespace fourlane {
namespace {

// What a value is computed from. The later of two decides.
enum class Source : uint8_t { shapes, indices, data };

// A smaller constant is a table or a setting, and not a layer's weights.
constexpr size_t least_weights = 4096;

bool is_index(DataType type) { return (only(type) & (types::indices | types::boolean)) != 0; }

// Whether the node only gives its first input another name or shape.
bool is_view(const Node& node) {
  return node.op->primitive == Primitive::none &&
         node.op->has(Trait::rearranges | Trait::only_checks | Trait::only_for_training);
}

class Placement {
 public:
  Placement(const Graph& graph, Device& device)
      : graph_(graph), device_(device), values_(graph.values.size()) {
    for (const GraphInput& input : graph.inputs)
      values_[input.value].source = is_index(input.port.type) ? Source::indices : Source::data;
  }

  void trace_sources(const Subgraph& subgraph) {
    for (const Node& node : subgraph.nodes) {
      for (const Subgraph& inner : node.subgraphs) trace_sources(inner);
      const Source source = source_of(node, /*counts_weights=*/true);
      for (const ValueId id : node.outputs) {
        if (id != no_value) values_[id].source = source;
      }
    }
  }

  // From the last node to the first, so that each knows whether the CPU needs its result.
  void place(Subgraph& subgraph) {
    for (size_t i = subgraph.nodes.size(); i-- > 0;) {
      Node& node = subgraph.nodes[i];
      const bool is_needed = node.output() != no_value && values_[node.output()].is_needed_on_cpu;
      if (is_view(node)) {
        if (is_needed) values_[node.inputs[0]].is_needed_on_cpu = true;
      } else if (node.op->has(Trait::control_flow) && node.subgraphs[0].inputs.empty()) {
        // The branches of an If are planned in its place.
        for (Subgraph& branch : node.subgraphs) place(branch);
      } else if (!node.op->has(Trait::reads_only_shape)) {
        place(node, is_needed);
      }
    }
  }

 private:
  struct Facts {
    Source source = Source::shapes;
    bool is_needed_on_cpu = false;
  };

  Source source_of(const Node& node, bool counts_weights) const {
    if (node.op->has(Trait::reads_only_shape)) return Source::shapes;
    Source source = node.op->has(Trait::random) ? Source::data : Source::shapes;
    for_each_read(node, [&](ValueId id) {
      const Tensor& constant = graph_.constant(id);
      const bool is_weights = counts_weights && constant && !is_index(constant.type()) &&
                              constant.shape().elements() >= least_weights;
      source = std::max(source, is_weights ? Source::data : values_[id].source);
    });
    return source;
  }

  bool is_supported(const Node& node) const {
    const Primitive primitive = node.op->primitive;
    return primitive != Primitive::none && node.output() != no_value &&
           device_.supports(primitive, graph_.values[node.output()].type) &&
           device_.supports(primitive, graph_.values[node.inputs[0]].type);
  }

  void place(Node& node, bool is_needed_on_cpu) {
    node.on_device = is_supported(node) &&
                     (source_of(node, /*counts_weights=*/true) == Source::data ||
                      (!is_needed_on_cpu && is_floating(graph_.values[node.output()].type)));
    if (node.on_device) {
      // A fused node may fall back to the nodes that it has replaced.
      for (Subgraph& fused : node.subgraphs) {
        for (Node& inner : fused.nodes) inner.on_device = is_supported(inner);
      }
      return;
    }
    for_each_read(node, [&](ValueId id) { values_[id].is_needed_on_cpu = true; });
    // Shape arithmetic is done while planning, so it is not worth a note.
    const Source source = source_of(node, /*counts_weights=*/false);
    if (source == Source::shapes) return;
    device_.note_cpu_node(node, source == Source::indices               ? CpuReason::indices
                                : node.op->primitive == Primitive::none ? CpuReason::no_primitive
                                                                        : CpuReason::type);
  }

  const Graph& graph_;
  Device& device_;
  std::vector<Facts> values_;
};

}  // namespace

void place_nodes(Graph& graph, Device& device) {
  Placement placement(graph, device);
  placement.trace_sources(graph.body);
  placement.place(graph.body);
}

}  // namespace fourlane
