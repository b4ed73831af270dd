// The losses that compare two tensors element by element.
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Makes the output the formula's loss for each element, reduced as the attribute says.
void define_reduced(Translation& t, const char* formula) {
  static constexpr const char* reductions[] = {"x => ReduceMean(x, keepdims=0)",
                                               "x => ReduceSum(x, keepdims=0)", "x => x"};
  const char* const reduction = reductions[t.node.attributes.choice("reduction", "mean sum none")];
  const ValueId targets = t.builder.op("fourlane.SameShape", {t.input(1), t.input(0)},
                                       Attributes().set_text("of", "the targets"));
  t.set_output(
      0, decompose(t.builder, reduction, {decompose(t.builder, formula, {t.input(0), targets})}));
}

void lower_squared_error(Translation& t) {
  define_reduced(t, "x targets => error = Sub(x, targets); Mul(error, error)");
}

// No term cancels another, however large the logit.
void lower_sigmoid_cross_entropy(Translation& t) {
  define_reduced(t,
                 "x targets => yes = fourlane.Probabilities(targets);"
                 "Add(Mul(yes, Softplus(Neg(x))), Mul(Sub(1, yes), Softplus(x)))");
}

void lower_binary_cross_entropy(Translation& t) {
  define_reduced(
      t,
      "x targets => yes = fourlane.Probabilities(targets); p = fourlane.Probabilities(x);"
      "least = 0.000000000001;"
      "Sub(Mul(Sub(yes, 1), Log(Max(Sub(1, p), least))), Mul(yes, Log(Max(p, least))))");
}

constexpr Lowering table[] = {
    {.op_type = "ai.fourlane.BinaryCrossEntropy",
     .inputs = "probabilities targets",
     .outputs = "loss",
     .types = types::reals,
     .attributes = "reduction:string",
     .lower = lower_binary_cross_entropy},
    {.op_type = "ai.fourlane.MeanSquaredError",
     .inputs = "x targets",
     .outputs = "loss",
     .types = types::reals,
     .attributes = "reduction:string",
     .lower = lower_squared_error},
    {.op_type = "ai.fourlane.SigmoidCrossEntropy",
     .inputs = "logits targets",
     .outputs = "loss",
     .types = types::reals,
     .attributes = "reduction:string",
     .lower = lower_sigmoid_cross_entropy},
};

}  // namespace

FOURLANE_FAMILY(loss_lowerings, table)

}  // namespace fourlane::onnx
