// Slice(DequantizeLinear(x)) becomes DequantizeLinear(Slice(x)), and likewise for the other
// operators that only select elements. So fewer are dequantized, and those that move are smaller.
#include "passes/passes.h"
#include "passes/quantization.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// Whether each element of a result is one of input 0, whatever their values.
bool only_selects(const Node& node) {
  if (node.is("Resize")) {
    const Attribute* const mode = node.attributes.find("mode");
    const Attribute* const mapping = node.attributes.find("coordinate_transformation_mode");
    return (mode == nullptr || mode->texts[0] == "nearest") &&
           (mapping == nullptr || mapping->texts[0] != "tf_crop_and_resize");
  }
  return node.op->has(Trait::rearranges | Trait::selects);
}

// Whether the node picks the same elements from the quantized values as from the floats.
bool commutes_with(const Rewriter& r, const Node& node, const Node& dequantize) {
  // A positive scale keeps the order of the values.
  if (node.is("MaxPool"))
    return node.outputs.size() == 1 && dequantizes_from(r.graph(), &dequantize).has_value();
  return only_selects(node);
}

// Gathers from a constant table, and dequantizes each element by its own scale, in one node.
bool gather_from_table(Rewriter& r, const Node& gather, const Node& dequantize) {
  Builder& g = r.builder();
  const Tensor& table = r.constant(dequantize.inputs[0]);
  if (!table || table.shape().rank() == 0 ||
      (only(table.type()) & (types::bytes | types::nibbles)) == 0)
    return false;
  ValueId scales = g.cast(dequantize.inputs[1], DataType::float32);
  ValueId zero_points = dequantize.input(2);
  int64_t axis = dequantize.attributes.integer("axis", 1);
  int64_t block_size = dequantize.attributes.integer("block_size");
  if (is_per_tensor(r.graph(), dequantize)) {
    // The kernel takes lists, so the one scale and zero point are repeated along the last axis.
    axis = -1;
    block_size = 0;
    const ValueId length = g.integers({static_cast<int64_t>(table.shape().back())});
    if (zero_points != no_value)
      zero_points =
          g.cast(zero_points, is_signed_integer(table.type()) ? DataType::int8 : DataType::uint8);
    for (ValueId* id : {&scales, &zero_points}) {
      if (*id != no_value) *id = g.op("Expand", {g.op("Reshape", {*id, g.integers({1})}), length});
    }
  } else if (is_single_constant(r.graph(), dequantize.inputs[1]) ||
             is_single_constant(r.graph(), zero_points)) {
    return false;
  }
  const Attributes attributes = Attributes()
                                    .set_integer("gather_axis", gather.attributes.integer("axis"))
                                    .set_integer("quantize_axis", axis)
                                    .set_integer("block_size", block_size);
  const ValueId result = gather.output();
  const DataType type = r.type(result);
  const ValueId floats =
      type == DataType::float32 ? result : r.add_value_like(result, DataType::float32);
  g.op("fourlane.GatherDequantized", {dequantize.inputs[0], gather.inputs[1], scales, zero_points},
       attributes, floats);
  if (floats != result) g.cast(floats, type, result);
  return true;
}

// A model in half floats may cast its whole table before it gathers from it.
bool gather_before_cast(Rewriter& r, const Node& gather) {
  const Node* const cast = r.producer(gather.input(0), "Cast");
  const Node* const dequantize =
      cast != nullptr ? r.producer(cast->inputs[0], "DequantizeLinear") : nullptr;
  if (dequantize == nullptr) return false;
  Node uncast = gather;
  uncast.outputs = {r.add_value_like(gather.output(), r.type(cast->inputs[0]))};
  if (!gather_from_table(r, uncast, *dequantize)) return false;
  r.builder().cast(uncast.output(), r.type(gather.output()), gather.output());
  return true;
}

bool delay(Rewriter& r, const Node& node) {
  const Node* const dequantize = r.producer(node.input(0), "DequantizeLinear");
  if (dequantize == nullptr) return node.is("Gather") && gather_before_cast(r, node);
  const ValueId quantized = dequantize->inputs[0];
  Node moved = node;
  moved.inputs[0] = quantized;
  if (node.op->has(Trait::reads_only_shape)) {
    r.add(std::move(moved));
    return true;
  }
  // No operator moves 4-bit values, nor the scales along an axis with their elements.
  if (is_nibble(r.type(quantized)) || !is_per_tensor(r.graph(), *dequantize))
    return node.is("Gather") && gather_from_table(r, node, *dequantize);
  if (!commutes_with(r, node, *dequantize)) return false;

  for (ValueId& id : moved.outputs) {
    if (id != no_value) id = r.add_value_like(id, r.type(quantized));
  }
  r.add(moved);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == no_value) continue;
    Node after = *dequantize;
    after.inputs[0] = moved.outputs[i];
    after.outputs = {node.outputs[i]};
    r.add(std::move(after));
  }
  return true;
}

}  // namespace

void delay_dequantization(Graph& graph) { Rewriter::run(graph, delay); }

}  // namespace fourlane
