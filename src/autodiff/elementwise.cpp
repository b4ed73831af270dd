// Arithmetic and activations. Where a function has a kink, the gradient is the one that PyTorch
// gives.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

void derive_sum(Backward& backward) {
  for (size_t i = 0; i < backward.node().inputs.size(); ++i) {
    if (backward.needs_gradient(i))
      backward.add_unbroadcast_gradient(i, backward.output_gradient(0));
  }
}

// Inputs that tie for the maximum or the minimum share the gradient.
void derive_extreme(Backward& backward) {
  ValueIds wins;
  for (const ValueId x : backward.node().inputs)
    wins.push_back(backward.decompose("x => CastLike(Equal(x, y), y)", {x}));
  const ValueId share =
      backward.decompose("count => Div(dy, count)", {backward.apply("Sum", wins, {})});
  for (size_t i = 0; i < wins.size(); ++i) {
    if (backward.needs_gradient(i))
      backward.add_unbroadcast_gradient(
          i, backward.decompose("x share => Where(Equal(x, y), share, 0)",
                                {backward.input(i), share}));
  }
}

// The gradient of quantized values is float32.
void derive_cast(Backward& backward) {
  Builder& g = backward.builder();
  const DataType type = g.value(backward.input(0)).type;
  backward.add_gradient(
      0, g.cast(backward.output_gradient(0), is_floating(type) ? type : DataType::float32));
}

void derive_gelu(Backward& backward) {
  backward.derive(0,
                  backward.attributes().choice("approximate", "none tanh") == 0
                      ? "density = Mul(Exp(Mul(Mul(a, a), -0.5)), 0.3989422804);"
                        "Mul(Add(Mul(Add(Erf(Mul(a, 0.7071067812)), 1), 0.5), Mul(density, a)), dy)"
                      : "square = Mul(a, a);"
                        "s = Sigmoid(Mul(Add(Mul(square, 0.0713548163), 1.5957691216), a));"
                        "slope = Add(Mul(square, 0.2140644489), 1.5957691216);"
                        "Mul(Add(Mul(Mul(Sub(1, s), y), slope), s), dy)");
}

constexpr Rule rules[] = {
    {"Add Sum", derive_sum},
    {"Max Min", derive_extreme},
    {"Sub", {unbroadcast("dy"), unbroadcast("Neg(dy)")}},
    {"Mul", {unbroadcast("Mul(dy, b)"), unbroadcast("Mul(dy, a)")}},
    {"Div", {unbroadcast("Div(dy, b)"), unbroadcast("Neg(Mul(Div(dy, b), y))")}},
    {"Mod", {unbroadcast("dy"), unbroadcast("Mul(Round(Div(Sub(y, a), b)), dy)")}},
    {"Pow",
     {unbroadcast("n = CastLike(b, a); Mul(Mul(Pow(a, Where(Equal(n, 0), 1, Sub(n, 1))), n), dy)"),
      unbroadcast("CastLike(Where(Equal(a, 0), 0, Mul(Mul(Log(a), y), dy)), b)")}},
    {"PRelu", {"Where(Greater(a, 0), dy, Mul(dy, b))", unbroadcast("Mul(Min(a, 0), dy)")}},
    {"Where", {none, unbroadcast("Where(a, dy, 0)"), unbroadcast("Where(a, 0, dy)")}},
    {"Clip",
     {"Where(Equal(a, y), dy, CastLike(0, dy))",
      "SumLike(Where(Equal(a, y), 0, Where(Equal(y, b), dy, 0)), b)",
      "SumLike(Where(Equal(a, y), 0, Where(Equal(y, c), dy, 0)), c)"}},
    {"Cast fourlane.NarrowCast", derive_cast},
    {"fourlane.DropoutRatio fourlane.NoLarger fourlane.Probabilities fourlane.SameShape",
     {"dy", zeros}},
    {"ai.fourlane.Dropout", {"ai.fourlane.Dropout(dy, ...attributes)"}},
    {"Ceil EyeLike Floor Hardmax Round Sign ai.fourlane.StopGradient", {zeros}},

    {"Abs", {"Mul(Sign(a), dy)"}},
    {"Neg", {"Neg(dy)"}},
    {"Reciprocal", {"Neg(Mul(Mul(dy, y), y))"}},
    {"Sqrt", {"Mul(Div(dy, y), 0.5)"}},
    {"Exp", {"Mul(dy, y)"}},
    {"fourlane.Expm1", {"Mul(Exp(a), dy)"}},
    {"Log", {"Div(dy, a)"}},
    {"Erf", {"Mul(Mul(Exp(Neg(Mul(a, a))), 1.1283791671), dy)"}},

    {"Relu", {"Where(Greater(y, 0), dy, 0)"}},
    {"LeakyRelu", {"Where(Greater(a, 0), dy, Mul(dy, attribute(alpha, default=0.01)))"}},
    {"Selu", {"ai.fourlane.SeluGrad(a, dy, ...attributes)"}},
    {"Gelu", derive_gelu},
    {"Sigmoid", {"Mul(Mul(Sub(1, y), y), dy)"}},
    {"Tanh", {"Mul(Sub(1, Mul(y, y)), dy)"}},
    {"Softplus", {"Mul(Sigmoid(a), dy)"}},
    {"Swish",
     {"alpha = attribute(alpha, default=1); s = Sigmoid(Mul(a, alpha));"
      "Mul(Add(Mul(Mul(Sub(1, s), y), alpha), s), dy)"}},
    {"HardSigmoid",
     {"Where(And(Greater(y, 0), Less(y, 1)), Mul(dy, attribute(alpha, default=0.2)), 0)"}},
    {"HardSwish",
     {"Where(Less(a, 3), Where(Greater(a, -3), Mul(Add(Div(a, 3), 0.5), dy), 0), dy)"}},

    {"Sin", {"Mul(Cos(a), dy)"}},
    {"Cos", {"Neg(Mul(Sin(a), dy))"}},
    {"Tan", {"Mul(Add(Mul(y, y), 1), dy)"}},
    {"Asin", {"Div(dy, Sqrt(Sub(1, Mul(a, a))))"}},
    {"Acos", {"Neg(Div(dy, Sqrt(Sub(1, Mul(a, a)))))"}},
    {"Atan", {"Div(dy, Add(Mul(a, a), 1))"}},
    {"Sinh", {"Mul(Cosh(a), dy)"}},
    {"Cosh", {"Mul(Sinh(a), dy)"}},
    {"Asinh", {"Div(dy, Cosh(y))"}},
    {"Acosh", {"Div(dy, Sinh(y))"}},
    {"Atanh", {"Div(dy, Sub(1, Mul(a, a)))"}},
};

}  // namespace

std::span<const Rule> elementwise_rules() { return rules; }

}  // namespace fourlane::autodiff
