#include "graph/formula.h"

#include <algorithm>

namespace fourlane {
namespace {

// Parses one formula, and adds its nodes as it goes.
class Formula {
 public:
  Formula(Decomposer& decomposer, std::string_view text, const Attributes& attributes)
      : decomposer_(decomposer),
        builder_(decomposer.builder()),
        rest_(text),
        attributes_(attributes) {}

  ValueId evaluate(std::span<const ValueId> arguments) {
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

  // Skips spaces, and then `token` if that comes next.
  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view word() {
    take("");
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" ,;=()[]'"));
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

  double real() {
    double divisor = take("-") ? -1 : 1;
    double digits = 0;
    bool is_fraction = false;
    for (const char digit : word()) {
      if (is_fraction) divisor *= 10;
      is_fraction = is_fraction || digit == '.';
      if (digit != '.') digits = digits * 10 + (digit - '0');
    }
    return digits / divisor;
  }

  int64_t number() { return static_cast<int64_t>(real()); }

  // A digit or a minus sign comes before every letter in ASCII.
  bool is_at_number() const { return rest_[0] <= '9'; }

  // Takes the name of an element type, and returns its number in ONNX.
  int64_t type_number() {
    const std::string_view name = word();
    int64_t found = 1;
    while (name != name_of(static_cast<DataType>(found))) ++found;
    return found;
  }

  ValueId scalar(double value) {
    const DataType type = builder_.value(values_[0]).type;
    if (is_floating(type)) return builder_.real(static_cast<float>(value), type);
    return builder_.cast(builder_.integer(static_cast<int64_t>(value)), type);
  }

  Integers rest_of_list() {
    Integers list;
    for (; !take("]"); take(",")) list.push_back(number());
    return list;
  }

  ValueId expression() {
    if (take("[")) return builder_.integers(rest_of_list());
    if (take("int64(")) {
      const int64_t value = number();
      take(")");
      return builder_.integer(value);
    }
    if (take("attribute(")) {
      const Attribute* const given = attributes_.find(word());
      take(", default=");
      const auto fallback = static_cast<float>(real());
      take(")");
      return scalar(given != nullptr ? given->reals[0] : fallback);
    }
    if (is_at_number()) return scalar(real());
    const std::string_view name = word();
    if (name == "none") return no_value;
    if (take("(")) return rest_of_call(name);
    return values_[std::find(names_.begin(), names_.end(), name) - names_.begin()];
  }

  ValueId rest_of_call(std::string_view op_type) {
    ValueIds inputs;
    Attributes attributes;
    for (; !take(")"); take(",")) {
      if (take("...attributes")) {
        attributes = attributes_;
      } else if (const std::string_view name = assigned_name(); name.empty()) {
        inputs.push_back(expression());
      } else if (take("[")) {
        attributes.set_integers(name, rest_of_list());
      } else if (take("'")) {
        attributes.set_text(name, word());
        take("'");
      } else {
        attributes.set_integer(name, is_at_number() ? number() : type_number());
      }
    }
    return decomposer_.apply(op_type, inputs, attributes);
  }

  Decomposer& decomposer_;
  Builder& builder_;
  std::string_view rest_;
  const Attributes& attributes_;
  std::vector<std::string_view> names_;
  ValueIds values_;
};

}  // namespace

ValueId Decomposer::evaluate(std::string_view formula, std::span<const ValueId> arguments,
                             const Attributes& attributes) {
  return Formula(*this, formula, attributes).evaluate(arguments);
}

}  // namespace fourlane
