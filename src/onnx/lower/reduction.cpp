// Reductions and poolings that are a sum or a maximum of something.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Roots and logarithms of integers are taken in float64.
void define_in_reals(Translation& t, const char* formula) {
  Builder& g = t.builder;
  const ValueId x = is_floating(t.type()) ? t.input(0) : g.cast(t.input(0), DataType::float64);
  t.give(g.cast(decompose(g, formula, {x, t.input(1)}, t.node.attributes), t.type()));
}

void lower_l1(Translation& t) {
  define(t, "x axes => ReduceSum(Abs(x), axes, ...)", {t.input(0), t.input(1)});
}

void lower_sum_square(Translation& t) {
  define(t, "x axes => ReduceSum(Mul(x, x), axes, ...)", {t.input(0), t.input(1)});
}

void lower_l2(Translation& t) {
  // The Relu changes nothing, but gives zeros a gradient of 0 instead of NaN.
  define_in_reals(t, "x axes => Sqrt(Relu(ReduceSum(Mul(x, x), axes, ...)))");
}

void lower_log_sum(Translation& t) { define_in_reals(t, "x axes => Log(ReduceSum(x, axes, ...))"); }

// Subtracting the maximum keeps exp() from overflowing. An infinite one would give NaN.
void lower_log_sum_exp(Translation& t) {
  define_in_reals(
      t,
      "x axes => peak = ReduceMax(x, axes, ..., keepdims=1);"
      "shift = Where(IsInf(peak), 0, peak);"
      "Add(Log(ReduceSum(Exp(Sub(x, shift)), axes, ...)), ReduceSum(shift, axes, ...))");
}

void lower_global_pool(Translation& t) {
  t.give(t.builder.op(t.op_type == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean",
                      {t.input(0), axes_from(t.builder, t.input(0), 2)},
                      Attributes().set_integer("noop_with_empty_axes", 1)));
}

// The attribute "p", which the node then no longer has.
ValueId take_power(Translation& t) {
  const int64_t power = t.integer("p", 2);
  if (power < 1) fail(ErrorCode::bad_attribute, "p must be at least 1, but is {}", power);
  t.node.attributes.remove("p");
  return t.builder.real(static_cast<float>(power), t.type());
}

void lower_lp_pool(Translation& t) {
  define(t, "x p => Pow(fourlane.SumPool(Pow(Abs(x), p), ...), Reciprocal(p))",
         {t.input(0), take_power(t)});
}

void lower_global_lp_pool(Translation& t) {
  define(t,
         "x p axes => Pow(ReduceSum(Pow(Abs(x), p), axes, noop_with_empty_axes=1), Reciprocal(p))",
         {t.input(0), take_power(t), axes_from(t.builder, t.input(0), 2)});
}

constexpr const char* reduce_attributes = "keepdims:int noop_with_empty_axes:int";

constexpr Lowering table[] = {
    {"GlobalAveragePool", 1, 1, 1, types::reals, "", lower_global_pool},
    {"GlobalLpPool", 1, 1, 1, types::reals, "p:int", lower_global_lp_pool},
    {"GlobalMaxPool", 1, 1, 1, types::numbers, "", lower_global_pool},
    {"LpPool", 1, 1, 1, types::reals,
     "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! p:int pads:ints strides:ints",
     lower_lp_pool},
    {"ReduceL1", 1, 2, 1, types::numbers, reduce_attributes, lower_l1},
    {"ReduceL2", 1, 2, 1, types::numbers, reduce_attributes, lower_l2},
    {"ReduceLogSum", 1, 2, 1, types::numbers, reduce_attributes, lower_log_sum},
    {"ReduceLogSumExp", 1, 2, 1, types::numbers, reduce_attributes, lower_log_sum_exp},
    {"ReduceSumSquare", 1, 2, 1, types::numbers, reduce_attributes, lower_sum_square},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return table; }

}  // namespace fourlane::onnx
