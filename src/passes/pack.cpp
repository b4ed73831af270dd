#include <utility>

#include "graph/builder.h"
#include "graph/operator.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

// The latest packing of a constant, which other nodes that share the weights can use.
struct Packed {
  const Block* block = nullptr;
  decltype(Operator::pack) pack = nullptr;
  int64_t group = 0;
  ValueId value = no_value;
};

}  // namespace

void pack_weights(Graph& graph) {
  std::vector<Packed> packings(graph.values.size());
  for_each_block(graph.body, [&](Block& block) {
    Builder builder(graph, block);
    for (Node& node : std::exchange(block.nodes, {})) {
      for (size_t i = 0; node.op->pack != nullptr && i < node.inputs.size(); ++i) {
        ValueId& weights = node.inputs[i];
        if ((node.op->weight_inputs >> i & 1) == 0 ||
            graph.constant(weights).type() != DataType::float32)
          continue;
        const int64_t group = node.attributes.integer("group", 1);
        Packed& packed = packings[weights];
        if (packed.block != &block || packed.pack != node.op->pack || packed.group != group) {
          builder.set_origin(node.origin);
          const ValueId value =
              builder.op("fourlane.Pack", {weights},
                         Attributes().set_text("for", node.op->name).set_integer("group", group));
          graph.values[value].packed = true;
          packed = {&block, node.op->pack, group, value};
        }
        weights = packed.value;
      }
      block.nodes.push_back(std::move(node));
    }
  });
}

}  // namespace fourlane
