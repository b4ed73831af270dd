#include "autodiff/rule.h"

namespace fourlane::autodiff {

// Each is defined in the file of its family.
using Family = std::span<const Rule>();
Family attention_rules;
Family elementwise_rules;
Family layer_rules;
Family movement_rules;
Family reduction_rules;

const Rule* find_rule(std::string_view op_name) {
  for (Family* family :
       {attention_rules, elementwise_rules, layer_rules, movement_rules, reduction_rules}) {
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

ValueId Backward::decompose(std::string_view formula, std::initializer_list<ValueId> more) {
  // A formula's scalars have the type of its first parameter. That is y, since dy may be missing.
  ValueIds arguments{node_.output(), output_gradient(0), input(0), input(1), input(2), input(3)};
  if (arguments[0] == no_value) arguments[0] = input(0);
  for (const ValueId id : more) arguments.push_back(id);
  std::string text = more.size() == 0 ? "y dy a b c d =>" : "y dy a b c d ";
  return evaluate(text.append(formula), arguments, attributes());
}

void Backward::derive(size_t i, std::string_view formula, std::initializer_list<ValueId> more) {
  if (needs_gradient(i)) add_gradient(i, decompose(formula, more));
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
