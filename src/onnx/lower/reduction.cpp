// Reductions and poolings that are a sum or a maximum of something.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// Roots and logarithms of integers are taken in float64.
void define_in_floats(Translation& t, const char* formula) {
  Builder& g = t.builder;
  const ValueId x = is_floating(t.type()) ? t.input(0) : g.cast(t.input(0), DataType::float64);
  t.set_output(0, g.cast(decompose(g, formula, {x, t.input(1)}, t.node.attributes), t.type()));
}

void lower_l1(Translation& t) {
  define(t, "x axes => ReduceSum(Abs(x), axes, ...attributes)", {t.input(0), t.input(1)});
}

void lower_sum_square(Translation& t) {
  define(t, "x axes => ReduceSum(Mul(x, x), axes, ...attributes)", {t.input(0), t.input(1)});
}

void lower_l2(Translation& t) {
  // The Relu changes nothing, but gives zeros a gradient of 0 instead of NaN.
  define_in_floats(t, "x axes => Sqrt(Relu(ReduceSum(Mul(x, x), axes, ...attributes)))");
}

void lower_log_sum(Translation& t) {
  define_in_floats(t, "x axes => Log(ReduceSum(x, axes, ...attributes))");
}

// Subtracting the maximum keeps exp() from overflowing. An infinite one would give NaN.
void lower_log_sum_exp(Translation& t) {
  define_in_floats(t,
                   "x axes => peak = ReduceMax(x, axes, ...attributes, keepdims=1);"
                   "shift = Where(IsInf(peak), 0, peak);"
                   "sum = ReduceSum(Exp(Sub(x, shift)), axes, ...attributes);"
                   "Add(Log(sum), ReduceSum(shift, axes, ...attributes))");
}

void lower_global_pool(Translation& t) {
  t.set_output(0, t.builder.op(t.op_type == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean",
                               {t.input(0), axes_from(t.builder, t.input(0), 2)},
                               Attributes().set_integer("noop_with_empty_axes", 1)));
}

// Removes the attribute "p", and returns it as a constant.
ValueId take_power(Translation& t) {
  const int64_t power = t.integer("p", 2);
  if (power < 1) fail(ErrorCode::bad_attribute, "p must be at least 1, but is {}", power);
  t.node.attributes.remove("p");
  return t.builder.real(static_cast<float>(power), t.type());
}

// Here and below, the Relu has the same purpose as in ReduceL2.
void lower_lp_pool(Translation& t) {
  define(t, "x p => Pow(Relu(fourlane.SumPool(Pow(Abs(x), p), ...attributes)), Reciprocal(p))",
         {t.input(0), take_power(t)});
}

void lower_global_lp_pool(Translation& t) {
  define(t,
         "x p axes => sum = ReduceSum(Pow(Abs(x), p), axes, noop_with_empty_axes=1);"
         "Pow(Relu(sum), Reciprocal(p))",
         {t.input(0), take_power(t), axes_from(t.builder, t.input(0), 2)});
}

constexpr const char* reduce_attributes = "keepdims:int noop_with_empty_axes:int";

constexpr Lowering table[] = {
    {.op_type = "GlobalAveragePool",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .lower = lower_global_pool},
    {.op_type = "GlobalLpPool",
     .inputs = "x",
     .types = types::reals,
     .attributes = "p:int",
     .lower = lower_global_lp_pool},
    {.op_type = "GlobalMaxPool",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::numbers,
     .lower = lower_global_pool},
    {.op_type = "LpPool",
     .inputs = "x",
     .types = types::reals,
     .attributes = "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! p:int "
                   "pads:ints strides:ints",
     .lower = lower_lp_pool},
    {.op_type = "ReduceL1",
     .engine = Engine::lite,
     .inputs = "x axes?",
     .types = types::numbers,
     .attributes = reduce_attributes,
     .lower = lower_l1},
    {.op_type = "ReduceL2",
     .engine = Engine::lite,
     .inputs = "x axes?",
     .types = types::numbers,
     .attributes = reduce_attributes,
     .lower = lower_l2},
    {.op_type = "ReduceLogSum",
     .inputs = "x axes?",
     .types = types::numbers,
     .attributes = reduce_attributes,
     .lower = lower_log_sum},
    {.op_type = "ReduceLogSumExp",
     .inputs = "x axes?",
     .types = types::numbers,
     .attributes = reduce_attributes,
     .lower = lower_log_sum_exp},
    {.op_type = "ReduceSumSquare",
     .engine = Engine::lite,
     .inputs = "x axes?",
     .types = types::numbers,
     .attributes = reduce_attributes,
     .lower = lower_sum_square},
};

}  // namespace

FOURLANE_FAMILY(reduction_lowerings, table)

}  // namespace fourlane::onnx
