// Operators whose kernels are for float32, decomposed for float64.
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// The axes from "axis" on. One that does not exist is refused when the list is used.
ValueId trailing_axes(Translation& t) {
  Builder& g = t.builder;
  const int64_t axis = t.integer("axis", -1);
  const ValueId first = g.integers({axis});
  if (axis == -1 || axis > int64_t{max_rank}) return first;
  return decompose(g, "first rest => Concat(first, rest, axis=0)",
                   {first, axes_from(g, t.input(0), axis + 1)});
}

void lower_softmax(Translation& t) {
  Builder& g = t.builder;
  const ValueId axes =
      t.integer("flatten") != 0 ? trailing_axes(t) : g.integers({t.integer("axis", -1)});
  const ValueId shifted = decompose(g, "x axes => Sub(x, ReduceMax(x, axes))", {t.input(0), axes});
  define(t,
         t.op_type == "Softmax" ? "x axes => e = Exp(x); Div(e, ReduceSum(e, axes))"
                                : "x axes => Sub(x, Log(ReduceSum(Exp(x), axes)))",
         {shifted, axes});
}

void lower_layer_norm(Translation& t) {
  Builder& g = t.builder;
  const bool is_centered = t.op_type == "LayerNormalization";
  const ValueId axes = trailing_axes(t);
  ValueId x = t.input(0);
  if (is_centered) {
    const ValueId mean = g.op("ReduceMean", {x, axes});
    t.set_output(1, g.cast(mean, DataType::float32));
    x = g.op("Sub", {x, mean});
  }
  const ValueId inverse_deviation =
      decompose(g, "x axes epsilon => Reciprocal(Sqrt(Add(ReduceMean(Mul(x, x), axes), epsilon)))",
                {x, axes, t.real("epsilon", 1e-5f)});
  t.set_output(is_centered ? 2 : 1, g.cast(inverse_deviation, DataType::float32));
  ValueId y = g.op("Mul", {x, inverse_deviation});
  if (t.has_input(1)) y = g.op("Mul", {y, t.input(1)});
  if (t.has_input(2)) y = g.op("Add", {y, t.input(2)});
  t.set_output(0,
               g.op("fourlane.SameShape", {y, x}, Attributes().set_text("of", "the scaled input")));
}

// A negative label is made one that no axis has, since Gather would count it from the end.
void lower_loss(Translation& t) {
  Builder& g = t.builder;
  const bool takes_scores = t.op_type == "SoftmaxCrossEntropyLoss";
  const ValueId logs =
      takes_scores ? decompose(g, "x => LogSoftmax(x, axis=1)", {t.input(0)}) : t.input(0);
  t.set_output(1, logs);
  const ValueId labels =
      decompose(g,
                "labels x => shape = Concat(Shape(x, end=1), Shape(x, start=2), axis=0);"
                "Reshape(labels, shape, allowzero=1)",
                {g.cast(t.input(1), DataType::int64), logs});
  const ValueId ignored = g.op("Equal", {labels, g.integer(t.integer("ignore_index", INT64_MIN))});
  const ValueId classes = decompose(
      g, "labels ignored => Where(ignored, 0, Where(Less(labels, 0), int64(2147483647), labels))",
      {labels, ignored});
  const ValueId weights =
      t.has_input(2)
          ? decompose(
                g,
                "w x classes => Gather(Reshape(w, Shape(x, start=1, end=2), allowzero=1), classes)",
                {t.input(2), logs, classes})
          : g.real(1, t.type());
  const ValueId each =
      decompose(g,
                "logs classes weights ignored =>"
                "picked = Squeeze(GatherElements(logs, Unsqueeze(classes, [1]), axis=1), [1]);"
                "Where(ignored, 0, Mul(Neg(picked), weights))",
                {logs, classes, weights, ignored});
  enum Reduction : uint8_t { mean, sum, none };
  const size_t reduction = t.node.attributes.choice("reduction", "mean sum none");
  const ValueId total =
      reduction == none ? each : decompose(g, "x => ReduceSum(x, keepdims=0)", {each});
  if (reduction != mean) return t.set_output(0, total);
  define(t,
         "total weights ignored => Div(total, ReduceSum(Where(ignored, 0, weights), keepdims=0))",
         {total, weights, ignored});
}

constexpr TypeSet float64 = only(DataType::float64);

constexpr Lowering table[] = {
    {.op_type = "LayerNormalization",
     .inputs = "x scale? bias?",
     .outputs = "y mean? inverse_deviation?",
     .types = float64,
     .attributes = "axis:int epsilon:float stash_type:int",
     .lower = lower_layer_norm},
    {.op_type = "fourlane.RmsNormalization",
     .inputs = "x scale",
     .outputs = "y inverse_deviation?",
     .types = float64,
     .attributes = "axis:int epsilon:float",
     .lower = lower_layer_norm},
    {.op_type = "Softmax",
     .inputs = "x",
     .types = float64,
     .attributes = "axis:int flatten:int",
     .lower = lower_softmax},
    {.op_type = "LogSoftmax",
     .inputs = "x",
     .types = float64,
     .attributes = "axis:int flatten:int",
     .lower = lower_softmax},
    {.op_type = "NegativeLogLikelihoodLoss",
     .inputs = "log_probabilities labels weights?",
     .outputs = "loss",
     .types = float64,
     .attributes = "ignore_index:int reduction:string",
     .lower = lower_loss},
    {.op_type = "SoftmaxCrossEntropyLoss",
     .inputs = "scores labels weights?",
     .outputs = "loss log_probabilities?",
     .types = float64,
     .attributes = "ignore_index:int reduction:string",
     .lower = lower_loss},
};

}  // namespace

FOURLANE_FAMILY(float64_lowerings, table)

}  // namespace fourlane::onnx
