// Reductions, the softmax family and the losses.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

// Gives a result, or its gradient, back the axes that the reduction has dropped.
ValueId with_axes(Backward& backward, ValueId x) {
  if (backward.attributes().integer("keepdims", 1) != 0 || backward.input(1) == no_value) return x;
  return backward.decompose("x => Unsqueeze(x, b)", {x});
}

// The formula's parameters are dy and y, in shapes that broadcast against the input.
void derive_reduction(Backward& backward, const char* formula) {
  backward.derive(0, formula,
                  {with_axes(backward, backward.output_gradient(0)),
                   with_axes(backward, backward.node().output())});
}

void derive_sum(Backward& backward) {
  derive_reduction(backward, "g result => Expand(g, Shape(a))");
}

void derive_mean(Backward& backward) {
  derive_reduction(
      backward,
      "g result => shape = Shape(a);"
      "results = Max(ReduceProd(Shape(y), keepdims=0), int64(1));"
      "Expand(Div(g, CastLike(Div(ReduceProd(shape, keepdims=0), results), g)), shape)");
}

// Elements that tie for the maximum or the minimum share the gradient.
void derive_extreme(Backward& backward) {
  derive_reduction(
      backward,
      "g result => wins = Equal(a, result);"
      "Where(wins, Div(g, ReduceSum(CastLike(wins, g), b, ...attributes, keepdims=1)), 0)");
}

// An element's gradient is the product of the others, which is 0 if one of them is.
void derive_product(Backward& backward) {
  derive_reduction(
      backward,
      "g result => zeros = CastLike(Equal(a, 0), g); rest = Add(a, zeros);"
      "others = Div(ReduceProd(rest, b, ...attributes, keepdims=1), rest);"
      "Where(Equal(ReduceSum(zeros, b, ...attributes, keepdims=1), zeros), Mul(others, g), 0)");
}

void derive_cumulative_sum(Backward& backward) {
  Attributes other_way = backward.attributes();
  other_way.set_integer("reverse", backward.attributes().integer("reverse") == 0);
  backward.add_gradient(
      0, backward.apply("CumSum", {backward.output_gradient(0), backward.input(1)}, other_way));
}

// A row that is masked whole with -inf gives NaN, which PyTorch's exports then replace with zeros.
// Such a row has no gradient.
void derive_softmax(Backward& backward) {
  const bool is_guarded = backward.is_tested_for_nan(backward.node().output());
  backward.derive(0, "p => ai.fourlane.SoftmaxGrad(p, dy, ...attributes, from_output=1)",
                  {backward.decompose(is_guarded ? "Where(IsNaN(y), 0, y)" : "y")});
}

void derive_cross_entropy(Backward& backward) {
  if (backward.output_gradient(0) != no_value)
    backward.derive(0, "ai.fourlane.SoftmaxCrossEntropyGrad(a, b, c, dy, ...attributes)");
  if (backward.output_gradient(1) == no_value) return;
  backward.derive(0, "logs g => ai.fourlane.LogSoftmaxGrad(logs, g, axis=1, from_output=1)",
                  {backward.node().output(1), backward.output_gradient(1)});
}

void derive_sequence_pool(Backward& backward) {
  ValueId rows = backward.node().output(1);
  if (rows == no_value && backward.attributes().find("mode")->texts[0] == "max")
    rows = backward.add_node(backward.node().op->name, backward.node().inputs,
                             backward.attributes(), 2)[1];
  backward.add_gradient(0, backward.apply("ai.fourlane.SequencePoolGrad",
                                          {backward.output_gradient(0), backward.input(1), rows},
                                          Attributes().set(*backward.attributes().find("mode"))));
}

constexpr Rule rules[] = {
    {"ReduceSum", derive_sum},
    {"ReduceMean", derive_mean},
    {"ReduceMax ReduceMin", derive_extreme},
    {"ReduceProd", derive_product},
    {"CumSum", derive_cumulative_sum},
    {"Softmax", derive_softmax},
    {"LogSoftmax", {"ai.fourlane.LogSoftmaxGrad(y, dy, ...attributes, from_output=1)"}},
    {"SoftmaxCrossEntropyLoss", derive_cross_entropy},
    {"NegativeLogLikelihoodLoss", {"ai.fourlane.NllLossGrad(a, b, c, dy, ...attributes)"}},
    {"ai.fourlane.SequencePool", derive_sequence_pool},
};

}  // namespace

std::span<const Rule> reduction_rules() { return rules; }

}  // namespace fourlane::autodiff
