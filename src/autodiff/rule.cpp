#include "autodiff/rule.h"

#include <cstring>

namespace fourlane::autodiff {

// Each is defined in the file of its family.
using Family = std::span<const Rule>();
Family attention_rules;
Family elementwise_rules;
Family layer_rules;
Family movement_rules;
Family quantized_rules;
Family recurrent_rules;
Family reduction_rules;

const Rule* find_rule(std::string_view op_name) {
  for (Family* family : {attention_rules, elementwise_rules, layer_rules, movement_rules,
                         quantized_rules, recurrent_rules, reduction_rules}) {
    for (const Rule& rule : family()) {
      if (rule.is_for(op_name)) return &rule;
    }
  }
  return nullptr;
}

void Rule::apply(Backward& backward) const {
  using Kind = InputGradient::Kind;
  if (is_function_) return function_(backward);
  if (backward.output_gradient(0) == no_value) return;
  for (size_t i = 0; i < most_inputs; ++i) {
    if (!backward.needs_gradient(i)) continue;
    switch (kinds_[i]) {
      case Kind::none: break;
      case Kind::zeros: backward.add_gradient(i, no_value); break;
      case Kind::formula: backward.derive(i, formulas_[i]); break;
      case Kind::unbroadcast:
        backward.add_unbroadcast_gradient(i, backward.decompose(formulas_[i]));
        break;
    }
  }
}

ValueId Backward::result_of(const char* formula, ValueId p, ValueId q, ValueId r, ValueId s,
                            ValueId t) {
  // A formula's scalars have the type of its first parameter. That is y, since dy may be missing.
  const ValueId y = node_.output() != no_value ? node_.output() : input(0);
  // Arguments beyond its parameters get no name.
  const ValueId arguments[] = {
      y, output_gradient(0), input(0), input(1), input(2), input(3), p, q, r, s, t};
  std::string text = std::strchr(formula, '>') != nullptr ? "y dy a b c d " : "y dy a b c d =>";
  return evaluate(text.append(formula), arguments, attributes());
}

void Backward::add_result_of(size_t i, const char* formula, ValueId p, ValueId q, ValueId r,
                             ValueId s, ValueId t) {
  if (needs_gradient(i)) add_gradient(i, result_of(formula, p, q, r, s, t));
}

ValueId Backward::sum(ValueId u, ValueId v) {
  return u == no_value ? v : v == no_value ? u : builder().op("Add", {u, v});
}

ValueIds Backward::split(ValueId x, ValueId sizes, int64_t axis, size_t count) {
  return add_node("Split", {x, sizes}, Attributes().set_integer("axis", axis), count);
}

void Backward::derive_through(size_t first, const ValueIds& ys, const ValueIds& dys,
                              uint32_t inputs) {
  ValueIds xs = node_.inputs;
  for (size_t i = 0; i < xs.size(); ++i) {
    if ((inputs >> i & 1) == 0 || !needs_gradient(i)) xs[i] = no_value;
  }
  replace_by_gradients(first, ys, dys, xs);
  for (size_t i = 0; i < xs.size(); ++i) {
    if ((inputs >> i & 1) != 0) add_gradient(i, xs[i]);
  }
}

ValueIds Backward::add_node(std::string_view op_name, const ValueIds& inputs,
                            const Attributes& attributes, size_t output_count) {
  Graph& graph = builder().graph();
  Node node;
  node.op = graph.use_operator(op_name);
  node.inputs = inputs;
  node.attributes = attributes;
  while (node.outputs.size() < output_count) node.outputs.push_back(graph.add_value());
  builder().add(node);
  return node.outputs;
}

}  // namespace fourlane::autodiff
