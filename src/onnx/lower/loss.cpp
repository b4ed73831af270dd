// The losses that compare two tensors element by element.
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void give_reduced(Translation& t, const char* formula) {
  static constexpr const char* reductions[] = {"x => ReduceMean(x, keepdims=0)",
                                               "x => ReduceSum(x, keepdims=0)", "x => x"};
  const char* const reduction = reductions[t.node.attributes.choice("reduction", "mean sum none")];
  const ValueId targets = t.builder.op("fourlane.SameShape", {t.input(1), t.input(0)},
                                       Attributes().set_text("of", "the targets"));
  t.give(decompose(t.builder, reduction, {decompose(t.builder, formula, {t.input(0), targets})}));
}

void lower_squared_error(Translation& t) {
  give_reduced(t, "x targets => error = Sub(x, targets); Mul(error, error)");
}

// No term cancels another, however large the logit.
void lower_sigmoid_cross_entropy(Translation& t) {
  give_reduced(t,
               "x targets => yes = fourlane.Probabilities(targets);"
               "Add(Mul(yes, Softplus(Neg(x))), Mul(Sub(1, yes), Softplus(x)))");
}

void lower_binary_cross_entropy(Translation& t) {
  give_reduced(t,
               "x targets => yes = fourlane.Probabilities(targets); p = fourlane.Probabilities(x);"
               "least = 0.000000000001;"
               "Sub(Mul(Sub(yes, 1), Log(Max(Sub(1, p), least))), Mul(yes, Log(Max(p, least))))");
}

constexpr Lowering table[] = {
    {"ai.fourlane.BinaryCrossEntropy", 2, 2, 1, types::reals, "reduction:string",
     lower_binary_cross_entropy},
    {"ai.fourlane.MeanSquaredError", 2, 2, 1, types::reals, "reduction:string",
     lower_squared_error},
    {"ai.fourlane.SigmoidCrossEntropy", 2, 2, 1, types::reals, "reduction:string",
     lower_sigmoid_cross_entropy},
};

}  // namespace

std::span<const Lowering> loss_lowerings() { return table; }

}  // namespace fourlane::onnx
