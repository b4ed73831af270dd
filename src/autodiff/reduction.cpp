// Reductions, the softmax family and the losses.
#include "autodiff/rule.h"

namespace fourlane::autodiff {
namespace {

// A result or its gradient, with the axes that the reduction has dropped.
ValueId with_axes(Backward& b, ValueId x) {
  if (b.attributes().integer("keepdims", 1) != 0 || b.input(1) == no_value) return x;
  return b.decompose("x => Unsqueeze(x, b)", {x});
}

void derive_reduction(Backward& b, const char* formula) {
  b.derive(0, formula, {with_axes(b, b.take(0)), with_axes(b, b.node().output())});
}

void derive_sum(Backward& b) { derive_reduction(b, "g result => Expand(g, Shape(a))"); }

void derive_mean(Backward& b) {
  derive_reduction(
      b,
      "g result => shape = Shape(a);"
      "results = Max(ReduceProd(Shape(y), keepdims=0), #1);"
      "Expand(Div(g, CastLike(Div(ReduceProd(shape, keepdims=0), results), g)), shape)");
}

// Those that tie share the gradient.
void derive_extreme(Backward& b) {
  derive_reduction(b,
                   "g result => wins = Equal(a, result);"
                   "Where(wins, Div(g, ReduceSum(CastLike(wins, g), b, ..., keepdims=1)), 0)");
}

// An element's gradient is the product of the others, which is 0 if one of them is.
void derive_product(Backward& b) {
  derive_reduction(b,
                   "g result => zeros = CastLike(Equal(a, 0), g); rest = Add(a, zeros);"
                   "others = Div(ReduceProd(rest, b, ..., keepdims=1), rest);"
                   "Where(Equal(ReduceSum(zeros, b, ..., keepdims=1), zeros), Mul(others, g), 0)");
}

void derive_cumulative_sum(Backward& b) {
  Attributes other_way = b.attributes();
  other_way.set_integer("reverse", b.attributes().integer("reverse") == 0);
  b.give(0, b.apply("CumSum", {b.take(0), b.input(1)}, other_way));
}

void derive_cross_entropy(Backward& b) {
  if (b.take(0) != no_value) b.derive(0, "ai.fourlane.SoftmaxCrossEntropyGrad(a, b, c, dy, ...)");
  if (b.take(1) == no_value) return;
  b.derive(0, "logs g => ai.fourlane.LogSoftmaxGrad(logs, g, axis=1, from_output=1)",
           {b.node().output(1), b.take(1)});
}

void derive_sequence_pool(Backward& b) {
  ValueId rows = b.node().output(1);
  if (rows == no_value && b.attributes().find("mode")->texts[0] == "max")
    rows = b.add(b.node().op->name, b.node().inputs, b.attributes(), 2)[1];
  b.give(0, b.apply("ai.fourlane.SequencePoolGrad", {b.take(0), b.input(1), rows},
                    Attributes().set(*b.attributes().find("mode"))));
}

constexpr Rule rules[] = {
    {"ReduceSum", nullptr, derive_sum},
    {"ReduceMean", nullptr, derive_mean},
    {"ReduceMax ReduceMin", nullptr, derive_extreme},
    {"ReduceProd", nullptr, derive_product},
    {"CumSum", nullptr, derive_cumulative_sum},
    {"Softmax", "ai.fourlane.SoftmaxGrad(y, dy, ..., from_output=1)"},
    {"LogSoftmax", "ai.fourlane.LogSoftmaxGrad(y, dy, ..., from_output=1)"},
    {"SoftmaxCrossEntropyLoss", nullptr, derive_cross_entropy},
    {"NegativeLogLikelihoodLoss", "ai.fourlane.NllLossGrad(a, b, c, dy, ...)"},
    {"ai.fourlane.SequencePool", nullptr, derive_sequence_pool},
};

}  // namespace

std::span<const Rule> reduction_rules() { return rules; }

}  // namespace fourlane::autodiff
