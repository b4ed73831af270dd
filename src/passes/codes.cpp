// Rewrites that leave data in 8 bits for longer.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/coding.h"
#include "passes/passes.h"
#include "passes/pattern.h"

namespace fourlane {
namespace {

bool is_any_of(const Node& node, std::initializer_list<const char*> names) {
  return std::any_of(names.begin(), names.end(), [&](const char* name) { return node.is(name); });
}

// Each element of the result is one of input 0, and none is repeated.
bool only_rearranges(const Node& node) {
  return is_any_of(node, {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "DepthToSpace",
                          "SpaceToDepth", "fourlane.MoveAxis"});
}

// Each element of a result is one of input 0, whatever they are.
bool only_picks(const Node& node) {
  if (node.is("Resize")) {
    const Attribute* const mode = node.attributes.find("mode");
    const Attribute* const mapping = node.attributes.find("coordinate_transformation_mode");
    return (mode == nullptr || mode->texts[0] == "nearest") &&
           (mapping == nullptr || mapping->texts[0] != "tf_crop_and_resize");
  }
  return only_rearranges(node) || is_any_of(node, {"Gather", "Slice", "Split"});
}

ValueId value_like(Graph& graph, ValueId id, DataType type) {
  return graph.add_value(type, graph.values[id].rank);
}

// A table in blocks or along an axis is read with its scales.
bool gather_from_table(Rewriter& r, const Node& gather, const Node& dequantize) {
  Builder& g = r.builder();
  const Tensor& table = r.graph().constant(dequantize.inputs[0]);
  if (!table || table.shape().rank() == 0 ||
      (only(table.type()) & (types::bytes | types::nibbles)) == 0)
    return false;
  ValueId parameters[] = {g.cast(dequantize.inputs[1], DataType::float32), dequantize.input(2)};
  int64_t axis = dequantize.attributes.integer("axis", 1);
  int64_t block_size = dequantize.attributes.integer("block_size");
  const auto is_one = [&](size_t i) { return is_single(r.graph(), dequantize.input(i)); };
  if (is_per_tensor(r.graph(), dequantize)) {
    axis = -1;
    block_size = 0;
    const ValueId length = g.integers({static_cast<int64_t>(table.shape().back())});
    if (parameters[1] != no_value)
      parameters[1] =
          g.cast(parameters[1], is_signed_integer(table.type()) ? DataType::int8 : DataType::uint8);
    for (ValueId& id : parameters) {
      if (id != no_value) id = g.op("Expand", {g.op("Reshape", {id, g.integers({1})}), length});
    }
  } else if (is_one(1) || is_one(2)) {
    return false;
  }
  const Attributes attributes = Attributes()
                                    .set_integer("gather_axis", gather.attributes.integer("axis"))
                                    .set_integer("quantize_axis", axis)
                                    .set_integer("block_size", block_size);
  const DataType type = r.type(gather.output());
  const ValueId reals = type == DataType::float32
                            ? gather.output()
                            : value_like(r.graph(), gather.output(), DataType::float32);
  g.op("fourlane.GatherDequantized",
       {dequantize.inputs[0], gather.inputs[1], parameters[0], parameters[1]}, attributes, reals);
  if (reals != gather.output()) g.cast(reals, type, gather.output());
  return true;
}

// A model in half floats may widen its table before it reads it.
bool delay_cast(Rewriter& r, const Node& gather) {
  const Node* const cast = r.producer(gather.input(0), "Cast");
  const Node* const dequantize =
      cast != nullptr ? r.producer(cast->inputs[0], "DequantizeLinear") : nullptr;
  if (dequantize == nullptr) return false;
  Node narrow = gather;
  narrow.outputs = {value_like(r.graph(), gather.output(), r.type(cast->inputs[0]))};
  if (!gather_from_table(r, narrow, *dequantize)) return false;
  r.builder().cast(narrow.output(), r.type(gather.output()), gather.output());
  return true;
}

bool delay(Rewriter& r, const Node& node) {
  const Node* const dequantize = r.producer(node.input(0), "DequantizeLinear");
  if (dequantize == nullptr) return node.is("Gather") && delay_cast(r, node);
  Graph& graph = r.graph();
  const DataType type = r.type(dequantize->inputs[0]);
  if (is_nibble(type) || !is_per_tensor(graph, *dequantize)) {
    if (node.is("Gather")) return gather_from_table(r, node, *dequantize);
    if (!node.is("Shape")) return false;
  }
  const bool keeps_order =
      node.is("MaxPool") && node.outputs.size() == 1 && constant_quantization(graph, dequantize);
  if (!node.is("Shape") && !keeps_order && !only_picks(node)) return false;
  Node moved = node;
  moved.inputs[0] = dequantize->inputs[0];
  for (ValueId& id : moved.outputs) {
    if (id != no_value && !node.is("Shape")) id = value_like(graph, id, type);
  }
  r.add(moved);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (moved.outputs[i] == node.outputs[i]) continue;
    Node after = *dequantize;
    after.inputs[0] = moved.outputs[i];
    after.outputs = {node.outputs[i]};
    r.add(after);
  }
  return true;
}

// Gives the result of a QuantizeLinear by other means than through floats, where it can.
class Requantization {
 public:
  Requantization(Rewriter& rewriter, const Node& quantize, Quantization quantization)
      : r_(rewriter), graph_(rewriter.graph()), quantize_(quantize), quantization_(quantization) {}

  // Makes `result` the codes of the floats `id`. `depth` counts the nodes passed so far.
  void give(ValueId id, ValueId result, size_t depth = 0) {
    const Node* const node = r_.private_producer(id);
    if (by_table(id, result) || by_arithmetic(id, result) ||
        (node != nullptr && by_pooling(*node, result)))
      return;
    constexpr size_t deepest = 8;
    if (node != nullptr && depth < deepest && (only_rearranges(*node) || joins_codes(*node))) {
      Node moved = *node;
      for (size_t i = 0; i < (node->is("Concat") ? moved.inputs.size() : 1); ++i) {
        moved.inputs[i] = value_like(graph_, node->inputs[i], quantization_.type);
        give(node->inputs[i], moved.inputs[i], depth + 1);
      }
      moved.outputs = {result};
      return r_.add(moved);
    }
    add_quantize(id, result);
  }

 private:
  struct Codes {
    ValueId id;
    Quantization quantization;
  };

  std::optional<Codes> codes_of(ValueId id) const {
    const Node* const dequantize = r_.producer(id, "DequantizeLinear");
    const std::optional<Quantization> quantization = constant_quantization(graph_, dequantize);
    if (!quantization) return std::nullopt;
    return Codes{dequantize->inputs[0], *quantization};
  }

  bool joins_codes(const Node& node) const {
    return node.is("Concat") && std::all_of(node.inputs.begin(), node.inputs.end(),
                                            [&](ValueId id) { return codes_of(id).has_value(); });
  }

  void add_quantize(ValueId id, ValueId result) {
    Node node = quantize_;
    node.inputs[0] = id;
    node.outputs = {result};
    r_.add(node);
  }

  void add_on_codes(Node node, std::string_view op_name, std::initializer_list<Codes> operands,
                    ValueId result) {
    Builder& g = r_.builder();
    node.inputs.clear();
    for (const Codes& codes : operands)
      node.inputs.insert(node.inputs.end(), {codes.id, codes.quantization.scale_value(g),
                                             codes.quantization.zero_point_value(g)});
    node.inputs.insert(node.inputs.end(),
                       {quantization_.scale_value(g), quantization_.zero_point_value(g)});
    node.outputs = {result};
    r_.add(std::move(node), op_name);
  }

  // A function of one element is a table, which the same nodes make from every code.
  bool by_table(ValueId id, ValueId result) {
    std::vector<const Node*> links;
    std::optional<Codes> source;
    while (!(source = codes_of(id))) {
      const Node* const link = r_.private_producer(id);
      const auto is_fixed = [&](ValueId other) {
        return other == no_value || graph_.constant(other);
      };
      if (link == nullptr || !link->op->has(Trait::unary) ||
          !std::all_of(link->inputs.begin() + 1, link->inputs.end(), is_fixed))
        return false;
      links.push_back(link);
      id = link->inputs[0];
    }
    Builder& g = r_.builder();
    if (links.empty() && source->quantization == quantization_) {
      g.cast(source->id, quantization_.type, result);
      r_.prefer(result, source->id);
      return true;
    }
    const Tensor all(source->quantization.type, {256});
    std::iota(all.elements<uint8_t>().begin(), all.elements<uint8_t>().end(), 0);
    ValueId reals =
        g.op("DequantizeLinear", {graph_.add_constant(all), source->quantization.scale_value(g),
                                  source->quantization.zero_point_value(g)});
    for (auto link = links.rbegin(); link != links.rend(); ++link) {
      Node copy = **link;
      copy.inputs[0] = reals;
      copy.outputs = {reals = graph_.add_value(DataType::float32, 1)};
      r_.add(copy);
    }
    Node lookup;
    lookup.origin = links.empty() ? quantize_.origin : links[0]->origin;
    lookup.inputs = {source->id, graph_.add_value(quantization_.type, 1)};
    lookup.outputs = {result};
    add_quantize(reals, lookup.inputs[1]);
    r_.add(lookup, "fourlane.Lookup");
    return true;
  }

  bool by_arithmetic(ValueId id, ValueId result) {
    const Node* node = r_.private_producer(id);
    const std::optional<std::array<float, 2>> bounds =
        node != nullptr ? bounds_of(graph_, *node) : std::nullopt;
    if (bounds) node = r_.private_producer(node->inputs[0]);
    if (node == nullptr || !is_any_of(*node, {"Add", "Sub", "Mul"})) return false;
    const std::optional<Codes> a = codes_of(node->inputs[0]);
    const std::optional<Codes> b = codes_of(node->inputs[1]);
    if (!a || !b) return false;
    Node fused = *node;
    fused.attributes.set_integer("function", node->op->variant);
    if (bounds)
      fused.attributes.set_real("low", (*bounds)[0] / quantization_.scale)
          .set_real("high", (*bounds)[1] / quantization_.scale);
    add_on_codes(fused, "fourlane.QuantizedBinary", {*a, *b}, result);
    return true;
  }

  bool averages_images(const Node& node) const {
    const int rank = graph_.values[node.inputs[0]].rank;
    const Tensor& axes = graph_.constant(node.input(1));
    if (!node.is("ReduceMean") || rank < 3 || rank > 5 || axes.type() != DataType::int64 ||
        axes.shape() != Shape{static_cast<size_t>(rank - 2)})
      return false;
    uint32_t mask = 0;
    for (const int64_t axis : axes.elements<int64_t>()) {
      if (axis >= -rank && axis < rank) mask |= 1u << (axis + rank) % rank;
    }
    return mask == (1u << rank) - 4;
  }

  bool by_pooling(const Node& node, ValueId result) {
    const std::optional<Codes> image = codes_of(node.input(0));
    if (!image) return false;
    if (node.is("AveragePool") && node.attributes.integers("kernel_shape").size() <= 2) {
      add_on_codes(node, "fourlane.QuantizedAveragePool", {*image}, result);
      return true;
    }
    if (!averages_images(node)) return false;
    const bool keeps_axes = node.attributes.integer("keepdims", 1) != 0;
    const ValueId means =
        keeps_axes ? result : value_like(graph_, node.inputs[0], quantization_.type);
    Node fused;
    fused.origin = node.origin;
    add_on_codes(fused, "fourlane.QuantizedGlobalAveragePool", {*image}, means);
    if (!keeps_axes) r_.builder().op("Squeeze", {means, node.inputs[1]}, {}, result);
    return true;
  }

  Rewriter& r_;
  Graph& graph_;
  const Node& quantize_;
  const Quantization quantization_;
};

bool stay_in_codes(Rewriter& r, const Node& node) {
  const std::optional<Quantization> quantization =
      node.is("QuantizeLinear") ? constant_quantization(r.graph(), &node) : std::nullopt;
  if (quantization) Requantization(r, node, *quantization).give(node.inputs[0], node.output());
  return quantization.has_value();
}

}  // namespace

void delay_dequantization(Graph& graph) { Rewriter::run(graph, delay); }

void keep_quantized(Graph& graph) { Rewriter::run(graph, stay_in_codes); }

}  // namespace fourlane
