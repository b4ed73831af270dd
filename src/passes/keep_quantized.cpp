// QuantizeLinear(f(DequantizeLinear(x))) becomes a node on 8-bit values, where f is a function of
// one element, arithmetic or an average. Products and softmax have rewrites of their own.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"
#include "passes/quantization.h"
#include "passes/queries.h"
#include "passes/rewriter.h"

namespace fourlane {
namespace {

// How many nodes a QuantizeLinear may be moved up through, which bounds the recursion.
constexpr size_t max_depth = 8;

struct QuantizedValue {
  ValueId id;
  Quantization quantization;
};

// What the floats `id` were dequantized from.
std::optional<QuantizedValue> source_of(const Rewriter& r, ValueId id) {
  const Node* const dequantize = r.producer(id);
  const std::optional<Quantization> quantization = dequantizes_from(r.graph(), dequantize);
  if (!quantization) return std::nullopt;
  return QuantizedValue{dequantize->inputs[0], *quantization};
}

// How many of its first inputs are to be quantized in place of its result, if that can be done.
size_t inputs_to_quantize(const Rewriter& r, const Node& node) {
  if (node.op->has(Trait::rearranges)) return 1;
  const auto is_dequantized = [&](ValueId id) { return source_of(r, id).has_value(); };
  const bool joins_quantized = node.op->has(Trait::concatenates) &&
                               std::all_of(node.inputs.begin(), node.inputs.end(), is_dequantized);
  return joins_quantized ? node.inputs.size() : 0;
}

// Whether it is a ReduceMean over all the axes of an image but its batch and its channels.
bool is_global_average(const Rewriter& r, const Node& node) {
  const int rank = r.rank(node.inputs[0]);
  const Tensor& axes = r.constant(node.input(1));
  if (!node.is("ReduceMean") || rank < 3 || rank > 5 || axes.type() != DataType::int64 ||
      axes.shape() != Shape{static_cast<size_t>(rank - 2)})
    return false;
  uint32_t reduced = 0b11;
  for (const int64_t axis : axes.elements<int64_t>()) {
    if (axis >= -rank && axis < rank) reduced |= 1u << (axis + rank) % rank;
  }
  return reduced == (1u << rank) - 1;
}

// Gives the result of one QuantizeLinear, with no floats between where it can.
class Quantizer {
 public:
  Quantizer(Rewriter& rewriter, const Node& quantize, Quantization quantization)
      : r_(rewriter), quantize_(quantize), quantization_(quantization) {}

  // Adds nodes that give the floats `id`, quantized, as `result`.
  void quantize(ValueId id, ValueId result, size_t depth = 0) {
    if (by_table(id, result)) return;
    const Node* const node = r_.single_use_producer(id);
    if (node == nullptr) return add_quantize(id, result);
    if (by_arithmetic(*node, result) || by_pooling(*node, result)) return;
    const size_t count = depth < max_depth ? inputs_to_quantize(r_, *node) : 0;
    if (count == 0) return add_quantize(id, result);
    Node moved = *node;
    for (size_t i = 0; i < count; ++i) {
      moved.inputs[i] = r_.add_value_like(node->inputs[i], quantization_.type);
      quantize(node->inputs[i], moved.inputs[i], depth + 1);
    }
    moved.outputs = {result};
    r_.add(std::move(moved));
  }

 private:
  void add_quantize(ValueId id, ValueId result) {
    Node node = quantize_;
    node.inputs[0] = id;
    node.outputs = {result};
    r_.add(std::move(node));
  }

  // Such operators take each operand with its scale and zero point, and then those of the result.
  void add_quantized_form(Node node, const char* op_name,
                          std::initializer_list<QuantizedValue> operands, ValueId result) {
    Builder& g = r_.builder();
    node.inputs.clear();
    for (const QuantizedValue& operand : operands)
      node.inputs.insert(node.inputs.end(), {operand.id, operand.quantization.scale_value(g),
                                             operand.quantization.zero_point_value(g)});
    node.inputs.insert(node.inputs.end(),
                       {quantization_.scale_value(g), quantization_.zero_point_value(g)});
    node.outputs = {result};
    r_.add(std::move(node), op_name);
  }

  // Functions of one element become a lookup table. The same nodes compute it from all 256 values,
  // and constant folding runs them.
  bool by_table(ValueId id, ValueId result) {
    const auto is_fixed = [&](ValueId other) { return is_constant_or_absent(r_.graph(), other); };
    std::vector<const Node*> functions;  // The last comes first.
    std::optional<QuantizedValue> source;
    while (!(source = source_of(r_, id))) {
      const Node* const function = r_.single_use_producer(id);
      if (function == nullptr || !function->op->has(Trait::unary) ||
          !std::all_of(function->inputs.begin() + 1, function->inputs.end(), is_fixed))
        return false;
      functions.push_back(function);
      id = function->inputs[0];
    }
    Builder& g = r_.builder();
    Graph& graph = r_.graph();
    if (functions.empty() && source->quantization == quantization_) {
      // The Cast changes nothing. It gives `result` to the readers that cannot be redirected.
      g.cast(source->id, quantization_.type, result);
      r_.redirect(result, source->id);
      return true;
    }
    const Tensor all(source->quantization.type, {256});
    std::iota(all.elements<uint8_t>().begin(), all.elements<uint8_t>().end(), 0);
    ValueId floats =
        g.op("DequantizeLinear", {graph.add_constant(all), source->quantization.scale_value(g),
                                  source->quantization.zero_point_value(g)});
    for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
      Node copy = **function;
      copy.inputs[0] = floats;
      floats = graph.add_value(DataType::float32, 1);
      copy.outputs = {floats};
      r_.add(std::move(copy));
    }
    const ValueId table = graph.add_value(quantization_.type, 1);
    add_quantize(floats, table);
    Node lookup;
    lookup.origin = functions.empty() ? quantize_.origin : functions[0]->origin;
    lookup.inputs = {source->id, table};
    lookup.outputs = {result};
    r_.add(std::move(lookup), "fourlane.Lookup");
    return true;
  }

  // `last` is the arithmetic, or a clamp that follows it.
  bool by_arithmetic(const Node& last, ValueId result) {
    const std::optional<Bounds> bounds = clamp_bounds(r_.graph(), last);
    const Node* const node = bounds ? r_.single_use_producer(last.inputs[0]) : &last;
    if (node == nullptr || !node->op->has(Trait::binary) || node->op->quantized_form == nullptr)
      return false;
    const std::optional<QuantizedValue> a = source_of(r_, node->inputs[0]);
    const std::optional<QuantizedValue> b = source_of(r_, node->inputs[1]);
    if (!a || !b) return false;
    Node fused = *node;
    fused.attributes.set_integer("function", node->op->variant);
    if (bounds)
      fused.attributes.set_real("low", bounds->low / quantization_.scale)
          .set_real("high", bounds->high / quantization_.scale);
    add_quantized_form(std::move(fused), node->op->quantized_form, {*a, *b}, result);
    return true;
  }

  bool by_pooling(const Node& node, ValueId result) {
    const std::optional<QuantizedValue> image = source_of(r_, node.input(0));
    if (!image) return false;
    if (node.is("AveragePool") && node.attributes.integers("kernel_shape").size() <= 2) {
      add_quantized_form(node, node.op->quantized_form, {*image}, result);
      return true;
    }
    if (!is_global_average(r_, node)) return false;
    const bool keeps_axes = node.attributes.integer("keepdims", 1) != 0;
    const ValueId means =
        keeps_axes ? result : r_.add_value_like(node.inputs[0], quantization_.type);
    Node fused;
    fused.origin = node.origin;
    add_quantized_form(std::move(fused), "fourlane.QuantizedGlobalAveragePool", {*image}, means);
    if (!keeps_axes) r_.builder().op("Squeeze", {means, node.inputs[1]}, {}, result);
    return true;
  }

  Rewriter& r_;
  const Node& quantize_;
  const Quantization quantization_;
};

bool skip_floats(Rewriter& r, const Node& node) {
  const std::optional<Quantization> quantization = quantizes_to(r.graph(), node);
  if (!quantization) return false;
  Quantizer(r, node, *quantization).quantize(node.inputs[0], node.output());
  return true;
}

}  // namespace

void keep_quantized(Graph& graph) { Rewriter::run(graph, skip_floats); }

}  // namespace fourlane
