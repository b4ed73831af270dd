#include "autodiff/gradients.h"

#include <algorithm>
#include <utility>

#include "autodiff/rule.h"
#include "graph/narrow_types.h"

namespace fourlane::autodiff {
namespace {

constexpr size_t nowhere = SIZE_MAX;

// The value whose elements a branch gives as its first output, in whatever shape.
ValueId before_reshapes(const Subgraph& branch) {
  ValueId id = branch.outputs[0];
  for (size_t i = branch.nodes.size(); i-- > 0;) {
    const Node& node = branch.nodes[i];
    if (node.output() == id && is_among("Flatten Reshape Squeeze Unsqueeze", node.op->name))
      id = node.inputs[0];
  }
  return id;
}

// Goes forward over the nodes to find the values that depend on the xs, and then backward to apply
// the rule of each node between those and y.
class BackwardPass final : public Backward {
 public:
  BackwardPass(Builder& builder, const std::vector<DeclaredShape>& shapes)
      : Backward(builder), graph_(builder.graph()), shapes_(shapes), facts_(graph_.values.size()) {}

  ValueIds run(ValueId y, ValueId dy, ValueIds xs, std::span<const Seed> seeds) {
    for (const ValueId x : xs) facts_[x].is_quantized = !is_floating(graph_.values[x].type);
    const size_t count = note_facts_from(0, xs);
    accumulate(y, dy != no_value ? dy : evaluate("y => Expand(1, Shape(y))", {&y, 1}, {}));
    for (const Seed& seed : seeds) accumulate(seed.value, seed.gradient);
    for (size_t i = count; i-- > 0;) differentiate_node(i);
    for (ValueId& x : xs) x = facts_[x].gradient;
    return xs;
  }

  std::vector<uint8_t> active_values(const ValueIds& xs) {
    note_facts_from(0, xs);
    std::vector<uint8_t> found(facts_.size());
    for (size_t id = 0; id < found.size(); ++id) found[id] = facts_[id].is_active ? 1 : 0;
    return found;
  }

  void replace_by_gradients(size_t first, const ValueIds& ys, const ValueIds& dys,
                            ValueIds& xs) override {
    // It does not see where the shapes of earlier values come from, so it trusts none.
    const std::vector<DeclaredShape> no_shapes;
    BackwardPass inner(builder(), no_shapes);
    inner.is_inner_ = true;
    const size_t count = inner.note_facts_from(first, xs);
    for (size_t i = 0; i < ys.size(); ++i) {
      if (dys[i] != no_value) inner.accumulate(ys[i], dys[i]);
    }
    for (size_t i = count; i-- > first;) inner.differentiate_node(i);
    // One value may be several inputs of a node, and must get its gradient only once.
    for (ValueId& x : xs) {
      if (x != no_value) x = std::exchange(inner.facts_[x].gradient, no_value);
    }
  }

  bool is_tested_for_nan(ValueId id) const override { return facts_[id].is_tested_for_nan; }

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
    // It is active, and holds integers that stand for floats, or floats of at most 8 bits. Its
    // gradient is float32.
    bool is_quantized = false;
    bool is_tested_for_nan = false;
    ValueId gradient = no_value;
  };

  // Of the values that a node reads, also in its subgraphs.
  struct Reads {
    bool has_fixed_shapes = true, has_active = false, has_quantized = false;
  };

  // Returns the number of nodes in the graph.
  size_t note_facts_from(size_t first, const ValueIds& xs) {
    for (const ValueId x : xs) {
      if (x != no_value) facts_[x].is_active = true;
    }
    for (size_t i = first; i < node_count(); ++i) note_facts(graph_.body.nodes[i], i);
    return node_count();
  }

  Reads reads_of(const Node& node) const {
    Reads reads;
    for_each_read(node, [&](ValueId id) {
      reads.has_fixed_shapes = reads.has_fixed_shapes && fixed_sizes(id);
      reads.has_active = reads.has_active || facts_[id].is_active;
      reads.has_quantized = reads.has_quantized || facts_[id].is_quantized;
    });
    return reads;
  }

  void note_facts(const Node& node, size_t position) {
    auto [is_shape_certain, is_active, reads_quantized] = reads_of(node);
    if (is_active && node.is("fourlane.If")) {
      // Its branches may read no more of an active value than the shape.
      is_active = false;
      for (const Subgraph& branch : node.subgraphs) {
        for (const Node& inner : branch.nodes) note_facts(inner, nowhere);
        for (const ValueId id : branch.outputs) {
          is_active = is_active || facts_[id].is_active;
          reads_quantized = reads_quantized || facts_[id].is_quantized;
        }
      }
    }
    for (const Node* test = node.is("IsNaN") ? &node : nullptr; test != nullptr;) {
      facts_[test->inputs[0]].is_tested_for_nan = true;
      test = producer(test->inputs[0]);
      if (test != nullptr && !test->is("Cast")) break;
    }
    const bool quantizes =
        is_among("QuantizeLinear DynamicQuantizeLinear fourlane.NarrowQuantizeLinear BitCast",
                 node.op->name);
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      Facts& facts = facts_[id];
      facts.producer = position;
      facts.is_shape_certain = is_shape_certain;
      if (!is_active || node.is("ai.fourlane.StopGradient")) continue;
      // A scale and a zero point that are chosen while running count as constants.
      if (quantizes && id != node.output()) continue;
      const DataType type = graph_.values[id].type;
      facts.is_quantized =
          !is_floating(type) &&
          (quantizes || is_narrow_float(type) ||
           (reads_quantized && type != DataType::int64 && type != DataType::boolean));
      facts.is_active = facts.is_active || facts.is_quantized || is_floating(type);
    }
  }

  void differentiate_node(size_t position) {
    const auto has_gradient = [&](ValueId id) {
      return id != no_value && facts_[id].gradient != no_value;
    };
    const Node& found = graph_.body.nodes[position];
    if (std::none_of(found.outputs.begin(), found.outputs.end(), has_gradient)) return;
    const Reads reads = reads_of(found);
    if (!reads.has_active) return;
    node_ = found;
    const Rule* rule = find_rule(node_.op->name);
    // PyTorch exports a squeeze as an If, which leaves the axis if its size is not 1.
    if (node_.is("fourlane.If")) {
      node_.inputs[0] = before_reshapes(node_.subgraphs[0]);
      if (node_.inputs[0] == before_reshapes(node_.subgraphs[1])) rule = find_rule("Reshape");
    }
    if (rule == nullptr) refuse(node_.origin, "");

    if (!is_inner_) builder().set_origin({node_.origin.op_type + " gradient", node_.origin.name});
    is_output_used_.assign(node_.outputs.size(), 0);
    is_input_served_.assign(node_.inputs.size(), 0);
    try {
      rule->apply(*this);
    } catch (const Error& error) {
      // Most rules for arithmetic need a gradient to have the type of its value.
      if (error.code() == ErrorCode::bad_type && reads.has_quantized)
        refuse(node_.origin, " for quantized values");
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
    facts_[id].gradient = sum(facts_[id].gradient, gradient);
  }

  const DeclaredShape& declared(ValueId id) const {
    static const DeclaredShape unknown;
    return id < shapes_.size() ? shapes_[id] : unknown;
  }

  // The first value whose shape is that of `id`, but for the last axis: a product by a matrix keeps
  // the other axes.
  ValueId rows_of(ValueId id) const {
    for (const Node* node = nullptr; id < facts_.size() && (node = producer(id)) != nullptr;
         id = node->inputs[0]) {
      const bool keeps_rows = node->is("fourlane.BlockMatMul") ||
                              (node->is("MatMul") && rank(node->inputs[1]) == 2) ||
                              (node->is("Mul") && rank(node->inputs[1]) == 0);
      if (!keeps_rows) break;
    }
    return id;
  }

  // The size of the last axis, if `id` is a product by a matrix of fixed shape. Otherwise 0.
  int64_t columns_of(ValueId id) const {
    const Node* const node = id < facts_.size() ? producer(id) : nullptr;
    if (node == nullptr || !node->is("MatMul"))
      return node != nullptr && node->is("fourlane.BlockMatMul") ? node->attributes.integer("N")
                                                                 : 0;
    const std::optional<Integers> sizes = fixed_sizes(node->inputs[1]);
    return sizes && sizes->size() == 2 ? sizes->back() : 0;
  }

  // Whether broadcasting `x` with `other` is sure to give the shape of `x`. Free sizes prove
  // nothing, since two of one name need not be equal.
  bool keeps_shape(ValueId x, ValueId other) const {
    if (x == other || rank(other) == 0) return true;
    // As a product and its adapter are.
    if (columns_of(x) > 0 && columns_of(x) == columns_of(other) && rows_of(x) == rows_of(other))
      return true;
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
  // It serves a rule of another pass.
  bool is_inner_ = false;
};

}  // namespace

ValueIds differentiate(Graph& graph, const std::vector<DeclaredShape>& shapes, ValueId y,
                       ValueId dy, const ValueIds& xs, std::span<const Seed> seeds) {
  Builder builder(graph, graph.body);
  builder.set_origin({"Gradients", "dy"});
  return BackwardPass(builder, shapes).run(y, dy, xs, seeds);
}

std::vector<uint8_t> active_values(Graph& graph, const ValueIds& xs) {
  Builder builder(graph, graph.body);
  return BackwardPass(builder, {}).active_values(xs);
}

}  // namespace fourlane::autodiff
