// Kernels read constant weights in an order of their own. This only adds the nodes that rearrange
// them: constant folding runs those, and frees the raw weights one by one.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "graph/builder.h"
#include "graph/operator.h"
#include "kernels/primitives.h"
#include "passes/cpu/passes.h"
#include "passes/passes.h"

namespace fourlane {
namespace {

// The latest packing of a constant, which other nodes that share the weights can use.
struct Packed {
  const Subgraph* subgraph = nullptr;
  decltype(Operator::pack) pack = nullptr;
  int64_t group = 0;
  ValueId value = no_value;
};

// A product of other types runs without packing.
bool is_packable(const Graph& graph, const Node& node, ValueId weights) {
  const Tensor& constant = graph.constant(weights);
  return constant && !graph.values[weights].packed &&
         (constant.type() == DataType::float32 || is_half(constant.type()) ||
          node.op->has(Trait::integer_product));
}

// Otherwise the weights are widened as they are packed. The depthwise kernel has no panels.
bool can_stay_half(const Node& node, const Tensor& weights) {
  const bool is_depthwise =
      node.op->layout == Layout::spatial && weights.shape().rank() > 1 && weights.shape()[1] == 1;
  if (!node.op->has(Trait::takes_half_weights) || is_depthwise) return false;
  if (weights.type() == DataType::bfloat16) return true;
  uint16_t largest = 0;
  for (const uint16_t half : weights.elements<uint16_t>())
    largest = std::max<uint16_t>(largest, half & 0x7fff);
  return largest < kernels::float16_panel_limit;
}

// Whether a panel of float16 can hold these float32 weights exactly, as it can those of the many
// models that were trained in float16. V8 optimizes a function only between calls.
[[gnu::noinline]] bool fits_float16(const Tensor& weights) {
  constexpr uint32_t extra_mantissa = 0x1fff;
  for (const float weight : weights.elements<float>()) {
    // In units of the least float16, so that the panels' limit of 128 is 2^31.
    const float units = std::abs(weight) * 0x1p24f;
    if ((std::bit_cast<uint32_t>(weight) & extra_mantissa) != 0 || !(units < 0x1p31f) ||
        units != std::trunc(units))
      return false;
  }
  return true;
}

// The weights are the first input that a packing node is given.
size_t weight_count(const Graph& graph, const Node& pack) {
  return graph.constant(pack.inputs[pack.inputs[0] == no_value ? 1 : 0]).shape().elements();
}

// With the largest first, the later ones fit where raw weights have been freed.
void put_first_by_size(const Graph& graph, Subgraph& packs, Subgraph& subgraph) {
  std::vector<Node> others = std::exchange(subgraph.nodes, {});
  for (int bits = std::bit_width(max_elements); bits >= 0; --bits) {
    for (Node& node : packs.nodes) {
      if (node.op != nullptr && std::cmp_equal(std::bit_width(weight_count(graph, node)), bits)) {
        subgraph.nodes.push_back(std::exchange(node, Node()));
      }
    }
  }
  for (Node& node : others) subgraph.nodes.push_back(std::move(node));
}

bool packs_alike(const Node& a, const Node& b) {
  return a.inputs == b.inputs &&
         std::ranges::all_of(std::array{"K", "N", "bits", "block_size"}, [&](const char* name) {
           return a.attributes.integer(name) == b.attributes.integer(name);
         });
}

}  // namespace

void round_activations(Graph& graph) {
  for_each_subgraph(graph.body, [&](Subgraph& subgraph) {
    Subgraph packs;
    for (Node& node : subgraph.nodes) {
      if (!node.is("fourlane.BlockMatMul") || node.on_device) continue;
      const ValueId weights = node.inputs[1];
      const ValueId scales = node.inputs[4];
      const ValueId zero_points = node.input(5);
      const Tensor& zeros = graph.constant(zero_points);
      if (!graph.constant(weights) || !graph.constant(scales) ||
          (zero_points != no_value && !(zeros && zeros.type() == DataType::uint8)))
        continue;
      if (graph.registry->engine() == Engine::lite)
        fail(ErrorCode::unsupported,
             "the lite engine lacks the fast precision for weights in blocks");
      node.op = graph.use_operator("fourlane.RoundedMatMul");
      node.attributes.set_integer("has_zero_points", zero_points != no_value ? 1 : 0);
      Node pack = node;
      pack.op = graph.use_operator("fourlane.PackBlocks");
      pack.subgraphs.clear();
      pack.inputs[0] = pack.inputs[2] = pack.inputs[3] = no_value;
      node.inputs.resize(4);
      const auto earlier = std::ranges::find_if(
          packs.nodes, [&](const Node& other) { return packs_alike(other, pack); });
      node.inputs[1] = pack.outputs[0] =
          earlier != packs.nodes.end() ? earlier->output() : graph.add_value(DataType::uint8, 2);
      if (earlier == packs.nodes.end()) packs.nodes.push_back(std::move(pack));
    }
    put_first_by_size(graph, packs, subgraph);
  });
}

void pack_weights(Graph& graph) {
  // Weights that outgrow the caches are read faster as half floats, and others slower.
  constexpr size_t cached_bytes = 32 << 20;
  const bool outgrows_caches = constant_bytes(graph) > cached_bytes;
  std::vector<Packed> packings(graph.values.size());
  for_each_subgraph(graph.body, [&](Subgraph& subgraph) {
    Subgraph packs;
    Builder builder(graph, packs);
    for (Node& node : subgraph.nodes) {
      if (node.op->pack == nullptr || node.on_device) continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        ValueId& weights = node.inputs[i];
        if (!node.op->packed_inputs.contains(i) || !is_packable(graph, node, weights)) continue;
        const int64_t group = node.attributes.integer("group", 1);
        Packed& packed = packings[weights];
        if (packed.subgraph != &subgraph || packed.pack != node.op->pack || packed.group != group) {
          builder.set_origin(node.origin);
          const ValueId value =
              builder.op("fourlane.Pack", {weights},
                         Attributes().set_text("for", node.op->name).set_integer("group", group));
          Value& result = graph.values[value];
          result.packed = true;
          const Tensor& raw = graph.constant(weights);
          if (is_half(result.type)) {
            if (!can_stay_half(node, raw)) result.type = DataType::float32;
          } else if (outgrows_caches && node.op->primitive == Primitive::matmul &&
                     fits_float16(raw)) {
            result.type = DataType::float16;
          }
          packed = {&subgraph, node.op->pack, group, value};
        }
        weights = packed.value;
      }
    }
    put_first_by_size(graph, packs, subgraph);
  });
}

}  // namespace fourlane
