// The contract of a gradient rule, which only builds more graph.
#pragma once

#include <array>

#include "graph/formula.h"
#include "plan/shape_probe.h"

namespace fourlane::autodiff {

// The backward pass, at one node of the forward graph. Its formulas (see graph/formula.h) may use
// these names without listing them as parameters:
//
//   a, b, c, d   the node's first four inputs
//   y, dy        its output 0, and the gradient of that
//
// They may call every operator that has a row, and two more: CastLike, and SumLike(g, x), which
// sums g over the axes along which x was broadcast.
class Backward : public Decomposer {
 public:
  using Arguments = std::initializer_list<ValueId>;

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  ValueId input(size_t i) const { return node_.input(i); }
  int rank(ValueId id) const { return builder().value(id).rank; }
  // The node that gives a value of the forward graph, or null. It is valid until a node is added.
  virtual const Node* producer(ValueId id) const = 0;
  // Whether an IsNaN of the forward graph reads it, at once or after casts.
  virtual bool is_tested_for_nan(ValueId id) const = 0;

  // The gradient of an output, or `no_value` if it has none. If an output has one and the rule
  // never asks for it, the node is refused.
  virtual ValueId output_gradient(size_t output) = 0;
  // If input `i` needs a gradient and the rule adds none, the node is refused too.
  virtual bool needs_gradient(size_t i) const = 0;
  // Adds to the gradient of input `i`, if it needs one. `no_value` stands for zeros.
  virtual void add_gradient(size_t i, ValueId gradient) = 0;
  // The same for a gradient that has the output's shape. It is first summed to the input's.
  virtual void add_unbroadcast_gradient(size_t i, ValueId gradient) = 0;

  // A rule may write a part of its operator as simpler nodes, and leave those to their own rules.
  // They are the nodes from position `first` on, which node_count() gave before they were added.
  size_t node_count() const { return builder().graph().body.nodes.size(); }
  // Replaces each of `xs` by its gradient, where those of `ys` are `dys`. Zeros are `no_value`.
  virtual void replace_by_gradients(size_t first, const ValueIds& ys, const ValueIds& dys,
                                    ValueIds& xs) = 0;
  // The same, where the xs are inputs of the node, to whose gradients it adds. `inputs` has the bit
  // `1 << i` for each.
  void derive_through(size_t first, const ValueIds& ys, const ValueIds& dys, uint32_t inputs);

  // Returns the result of a formula. `more` has a value for each parameter that it lists, of which
  // there are at most five. Both are inlined, since a call is much smaller with scalars than with a
  // list, and the rules are mostly these calls.
  [[gnu::always_inline]] ValueId decompose(const char* formula, Arguments more = {}) {
    return result_of(formula, at(more, 0), at(more, 1), at(more, 2), at(more, 3), at(more, 4));
  }
  // Adds the result of a formula to the gradient of input `i`, if that needs one.
  [[gnu::always_inline]] void derive(size_t i, const char* formula, Arguments more = {}) {
    add_result_of(i, formula, at(more, 0), at(more, 1), at(more, 2), at(more, 3), at(more, 4));
  }
  // The sum of two gradients, of which either may be `no_value`.
  ValueId sum(ValueId u, ValueId v);
  // Cuts `x` into `count` parts along an axis. They are equal if `sizes` is `no_value`.
  ValueIds split(ValueId x, ValueId sizes, int64_t axis, size_t count);
  // Adds a node that has several outputs, which a formula cannot, and returns them.
  ValueIds add_node(std::string_view op_name, const ValueIds& inputs, const Attributes& attributes,
                    size_t output_count);

 protected:
  using Decomposer::Decomposer;
  ~Backward() = default;

  Node node_;

 private:
  [[gnu::always_inline]] static ValueId at(Arguments more, size_t i) {
    return i < more.size() ? more.begin()[i] : 0;
  }
  ValueId result_of(const char* formula, ValueId p, ValueId q, ValueId r, ValueId s, ValueId t);
  void add_result_of(size_t i, const char* formula, ValueId p, ValueId q, ValueId r, ValueId s,
                     ValueId t);
};

// What a rule says of one input: a formula for its gradient, or one of the three forms below.
struct InputGradient {
  enum class Kind : uint8_t { none, zeros, formula, unbroadcast };

  consteval InputGradient(const char* text, Kind how = Kind::formula) : formula(text), kind(how) {}

  const char* formula;
  Kind kind;
};

// The input is not differentiable, so asking for its gradient is an error.
inline constexpr InputGradient none{nullptr, InputGradient::Kind::none};
// The input's gradient is zero everywhere.
inline constexpr InputGradient zeros{nullptr, InputGradient::Kind::zeros};
// The formula has the output's shape, and is summed over the axes along which the input broadcast.
consteval InputGradient unbroadcast(const char* formula) {
  return {formula, InputGradient::Kind::unbroadcast};
}

// The gradient of one operator, or of several whose names have spaces between them:
//
//   {"Mul", {unbroadcast("Mul(dy, b)"), unbroadcast("Mul(dy, a)")}}
//   {"Conv ConvTranspose", derive_convolution}
class Rule {
 public:
  using Function = void(Backward&);

  // With a gradient for each input, in order. Any later input has `none`.
  consteval Rule(const char* operators, std::initializer_list<InputGradient> inputs)
      : operators_(operators), formulas_{} {
    size_t i = 0;
    for (const InputGradient& input : inputs) {
      formulas_.at(i) = input.formula;
      kinds_.at(i++) = input.kind;
    }
  }
  // For a gradient that depends on the node's attributes, ranks or further outputs.
  consteval Rule(const char* operators, Function* function)
      : operators_(operators), function_(function), is_function_(true) {}

  bool is_for(std::string_view op_name) const { return is_among(operators_, op_name); }
  void apply(Backward& backward) const;

 private:
  static constexpr size_t most_inputs = 3;

  // The tables are part of the download, so a rule is laid out in five words.
  const char* operators_;
  union {
    std::array<const char*, most_inputs> formulas_;
    Function* function_;
  };
  std::array<InputGradient::Kind, most_inputs> kinds_{};
  bool is_function_ = false;
};

// Null if the operator has none.
const Rule* find_rule(std::string_view op_name);

}  // namespace fourlane::autodiff
