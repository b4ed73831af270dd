#include "onnx/lower/formula.h"

#include <algorithm>

namespace fourlane::onnx {
namespace {

// Formulas are the engine's own, so they are taken to be well formed.
class Formula {
 public:
  Formula(Builder& builder, const char* text, const Attributes& attributes)
      : builder_(builder), rest_(text), attributes_(attributes) {}

  ValueId evaluate(std::initializer_list<ValueId> arguments) {
    for (const ValueId argument : arguments) bind(word(), argument);
    take("=>");
    for (;;) {
      const std::string_view name = assigned_name();
      const ValueId value = expression();
      if (!take(";")) return value;
      bind(name, value);
    }
  }

 private:
  void bind(std::string_view name, ValueId value) {
    names_.push_back(name);
    values_.push_back(value);
  }

  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view word() {
    take("");
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" ,;=()[]"));
    rest_.remove_prefix(found.size());
    return found;
  }

  // Takes "name =", if that comes next.
  std::string_view assigned_name() {
    const std::string_view before = rest_;
    const std::string_view name = word();
    if (take("=")) return name;
    rest_ = before;
    return {};
  }

  int64_t number() {
    const int64_t sign = take("-") ? -1 : 1;
    int64_t size = 0;
    for (const char digit : word()) size = size * 10 + (digit - '0');
    return sign * size;
  }

  Integers rest_of_list() {
    Integers list;
    for (; !take("]"); take(",")) list.push_back(number());
    return list;
  }

  ValueId expression() {
    if (take("_")) return no_value;
    if (take("#")) return builder_.integer(number());
    if (take("[")) return builder_.integers(rest_of_list());
    if (rest_[0] <= '9') {
      return builder_.cast(builder_.integer(number()), builder_.value(values_[0]).type);
    }
    const std::string_view name = word();
    if (take("(")) return rest_of_call(name);
    return values_[std::find(names_.begin(), names_.end(), name) - names_.begin()];
  }

  ValueId rest_of_call(std::string_view op_type) {
    ValueIds inputs;
    Attributes attributes;
    for (; !take(")"); take(",")) {
      if (take("...")) {
        attributes = attributes_;
      } else if (const std::string_view name = assigned_name(); name.empty()) {
        inputs.push_back(expression());
      } else if (take("[")) {
        attributes.set_integers(name, rest_of_list());
      } else {
        attributes.set_integer(name, number());
      }
    }
    return call(builder_, op_type, inputs, attributes)[0];
  }

  Builder& builder_;
  std::string_view rest_;
  const Attributes& attributes_;
  std::vector<std::string_view> names_;
  ValueIds values_;
};

}  // namespace

ValueId spell(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments,
              const Attributes& attributes) {
  return Formula(builder, formula, attributes).evaluate(arguments);
}

ValueId spell(Builder& builder, const char* formula, std::initializer_list<ValueId> arguments) {
  return spell(builder, formula, arguments, Attributes());
}

void define(Translation& t, const char* formula, std::initializer_list<ValueId> arguments) {
  t.give(spell(t.builder, formula, arguments, t.node.attributes));
}

ValueId axes_from(Builder& builder, ValueId x, int64_t first) {
  const int rank = builder.value(x).rank;
  if (rank == unknown_rank && first >= 0) {
    return spell(builder, "x first => Range(first, Size(Shape(x)), #1)",
                 {x, builder.integer(first)});
  }
  // One that is out of range is refused where it is used.
  const int64_t end = first < 0 ? std::min<int64_t>(0, first + int64_t{max_rank} + 1) : rank;
  Integers axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return builder.integers(axes);
}

ValueId move_axis(Builder& builder, ValueId x, int64_t from, int64_t to) {
  if (from == to) return x;
  return builder.op("fourlane.MoveAxis", {x},
                    Attributes().set_integer("from", from).set_integer("to", to));
}

}  // namespace fourlane::onnx
