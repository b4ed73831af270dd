#include "autodiff/gradients.h"

#include <algorithm>

#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

constexpr size_t nowhere = SIZE_MAX;

// Goes forward over the nodes to find the values that depend on the xs, and then backward to apply
// the rule of each node between those and y.
class BackwardPass final : public Backward {
 public:
  BackwardPass(Builder& builder, const std::vector<DeclaredShape>& shapes)
      : Backward(builder), graph_(builder.graph()), shapes_(shapes), facts_(graph_.values.size()) {}

  ValueIds run(ValueId y, ValueId dy, const ValueIds& xs) {
    const size_t count = graph_.body.nodes.size();
    for (const ValueId x : xs) facts_[x].is_active = true;
    for (size_t i = 0; i < count; ++i) note_facts(i);
    accumulate(y, dy != no_value ? dy : evaluate("y => Expand(1, Shape(y))", {&y, 1}, {}));
    for (size_t i = count; i-- > 0;) differentiate_node(i);
    ValueIds gradients;
    for (const ValueId x : xs) gradients.push_back(facts_[x].gradient);
    return gradients;
  }

  const Node* producer(ValueId id) const override {
    return facts_[id].producer != nowhere ? &graph_.body.nodes[facts_[id].producer] : nullptr;
  }

  ValueId output_gradient(size_t output) override {
    if (node_.output(output) == no_value) return no_value;
    is_output_used_[output] = 1;
    return facts_[node_.outputs[output]].gradient;
  }

  bool needs_gradient(size_t i) const override {
    return input(i) != no_value && facts_[input(i)].is_active;
  }

  void add_gradient(size_t i, ValueId gradient) override {
    if (!needs_gradient(i)) return;
    is_input_served_[i] = 1;
    if (gradient != no_value) accumulate(input(i), gradient);
  }

  void add_unbroadcast_gradient(size_t i, ValueId gradient) override {
    const auto leaves_shape = [&](ValueId other) {
      return other == no_value || keeps_shape(input(i), other);
    };
    const bool is_never_broadcast =
        std::all_of(node_.inputs.begin(), node_.inputs.end(), leaves_shape);
    add_gradient(i, is_never_broadcast ? gradient : sum_like(gradient, input(i)));
  }

  ValueId apply(std::string_view op_type, const ValueIds& inputs,
                const Attributes& attributes) override {
    if (op_type == "SumLike") return sum_like(inputs[0], inputs[1]);
    if (op_type == "CastLike") return builder().cast(inputs[0], builder().value(inputs[1]).type);
    if (op_type == "Shape" && attributes.all().empty()) return shape_of(inputs[0]);
    return add_node(op_type, inputs, attributes, 1)[0];
  }

 private:
  struct Facts {
    // It depends on one of the xs, other than through shapes, indices and comparisons.
    bool is_active = false;
    // The position of its node in the body.
    size_t producer = nowhere;
    // No free size went into its shape. Otherwise a size that looks fixed is only what the trials
    // of plan/shape_probe.h found, which is not enough to build a gradient on.
    bool is_shape_certain = true;
    // For quantized values: the node that made them from floats. A gradient that reaches them is
    // refused in the name of that node, where it would otherwise be zero in silence.
    size_t quantizer = nowhere;
    ValueId gradient = no_value;
  };

  void note_facts(size_t position) {
    const Node& node = graph_.body.nodes[position];
    bool is_active = false;
    bool is_shape_certain = true;
    size_t quantizer = nowhere;
    for_each_read(node, [&](ValueId id) {
      is_shape_certain = is_shape_certain && fixed_sizes(id);
      is_active = is_active || facts_[id].is_active;
      quantizer = std::min(quantizer, facts_[id].quantizer);
    });
    if (is_among("QuantizeLinear DynamicQuantizeLinear BitCast", node.op->name))
      quantizer = position;
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      Facts& facts = facts_[id];
      facts.producer = position;
      facts.is_shape_certain = is_shape_certain;
      if (!is_active || node.is("ai.fourlane.StopGradient")) continue;
      const DataType type = graph_.values[id].type;
      const bool is_quantized =
          !is_floating(type) && quantizer != nowhere &&
          (quantizer == position || (type != DataType::int64 && type != DataType::boolean));
      if (is_quantized) facts.quantizer = quantizer;
      facts.is_active = facts.is_active || is_quantized || is_floating(type);
    }
  }

  void differentiate_node(size_t position) {
    const auto has_gradient = [&](ValueId id) {
      return id != no_value && facts_[id].gradient != no_value;
    };
    const Node& found = graph_.body.nodes[position];
    if (std::none_of(found.outputs.begin(), found.outputs.end(), has_gradient)) return;
    bool is_active = false;
    for_each_read(found, [&](ValueId id) {
      if (facts_[id].quantizer != nowhere)
        refuse(graph_.body.nodes[facts_[id].quantizer].origin, "");
      is_active = is_active || facts_[id].is_active;
    });
    if (!is_active) return;
    const Rule* const rule = find_rule(found.op->name);
    if (rule == nullptr) refuse(found.origin, "");

    node_ = found;
    builder().set_origin({node_.origin.op_type + " gradient", node_.origin.name});
    is_output_used_.assign(node_.outputs.size(), 0);
    is_input_served_.assign(node_.inputs.size(), 0);
    try {
      rule->apply(*this);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      refuse(node_.origin, fill_in(" with {}", {error.what()}));
    }
    for (size_t i = 0; i < is_output_used_.size(); ++i) {
      if (is_output_used_[i] == 0 && has_gradient(node_.outputs[i]))
        refuse(node_.origin, fill_in(" from its output {}", {i}));
    }
    for (size_t i = 0; i < is_input_served_.size(); ++i) {
      if (is_input_served_[i] == 0 && needs_gradient(i))
        refuse(node_.origin, fill_in(" for its input {}", {i}));
    }
  }

  [[noreturn]] static void refuse(const Origin& origin, const std::string& part) {
    fail(ErrorCode::unsupported,
         "{} has no gradient{}. Train only weights that come after it, or use stopGradient",
         origin.describe(), part);
  }

  void accumulate(ValueId id, ValueId gradient) {
    if (!facts_[id].is_active) return;
    if (rank(gradient) == unknown_rank) graph_.values[gradient].rank = rank(id);
    ValueId& sum = facts_[id].gradient;
    sum = sum == no_value ? gradient : builder().op("Add", {sum, gradient});
  }

  const DeclaredShape& declared(ValueId id) const {
    static const DeclaredShape unknown;
    return id < shapes_.size() ? shapes_[id] : unknown;
  }

  // Whether broadcasting `x` with `other` is sure to give the shape of `x`. Free sizes prove
  // nothing, since two of one name need not be equal.
  bool keeps_shape(ValueId x, ValueId other) const {
    if (x == other || rank(other) == 0) return true;
    const DeclaredShape& own = declared(x);
    const std::optional<Integers> other_sizes = fixed_sizes(other);
    if (!own || !other_sizes || other_sizes->size() > own->size()) return false;
    return std::equal(
        other_sizes->rbegin(), other_sizes->rend(), own->rbegin(),
        [](int64_t theirs, const Dimension& ours) { return theirs == 1 || ours.size == theirs; });
  }

  std::optional<Integers> fixed_sizes(ValueId id) const {
    const DeclaredShape& shape = declared(id);
    if (!shape || !facts_[id].is_shape_certain) return std::nullopt;
    Integers sizes;
    for (const Dimension& dimension : *shape) {
      if (!dimension.size) return std::nullopt;
      sizes.push_back(*dimension.size);
    }
    return sizes;
  }

  // A constant where it can be, since a Shape node keeps its input from being fused or freed.
  ValueId shape_of(ValueId id) {
    const std::optional<Integers> sizes = fixed_sizes(id);
    return sizes ? builder().integers(*sizes) : builder().op("Shape", {id});
  }

  ValueId sum_like(ValueId gradient, ValueId x) {
    Builder& g = builder();
    const std::optional<Integers> sizes = fixed_sizes(x);
    if (!sizes || rank(gradient) == unknown_rank)
      return g.op("fourlane.SumToShape", {gradient, shape_of(x)});
    Integers axes;
    for (int axis = 0, own = rank(x) - rank(gradient); axis < rank(gradient); ++axis, ++own) {
      if (own < 0 || (*sizes)[own] == 1) axes.push_back(axis);
    }
    if (axes.empty()) return gradient;
    return g.op("Reshape", {g.op("ReduceSum", {gradient, g.integers(axes)}), shape_of(x)},
                Attributes().set_integer("allowzero", 1));
  }

  Graph& graph_;
  const std::vector<DeclaredShape>& shapes_;
  // For each value of the forward graph.
  std::vector<Facts> facts_;
  // For each output and input of node_: whether its rule has dealt with it.
  std::vector<uint8_t> is_output_used_, is_input_served_;
};

}  // namespace

ValueIds differentiate(Graph& graph, const std::vector<DeclaredShape>& shapes, ValueId y,
                       ValueId dy, const ValueIds& xs) {
  Builder builder(graph, graph.body);
  builder.set_origin({"Gradients", "dy"});
  return BackwardPass(builder, shapes).run(y, dy, xs);
}

}  // namespace fourlane::autodiff
