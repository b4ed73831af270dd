// Constants, other names for an operator, and short combinations.
#include <limits>

#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void lower_identity(Translation& t) { t.set_output(0, t.input(0)); }

void lower_constant(Translation& t) {
  const Attributes& attributes = t.node.attributes;
  Tensor tensor;
  for (const char* name : {"value", "sparse_value"}) {
    if (const Attribute* value = attributes.find(name)) tensor = value->tensor;
  }
  for (const char* name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    const Attribute* value = attributes.find(name);
    if (value == nullptr) continue;
    using Kind = Attribute::Kind;
    const bool is_real = value->kind == Kind::real || value->kind == Kind::reals;
    TensorView view{DataType::int64, {value->integers.size()}, value->integers.data()};
    if (is_real) view = {DataType::float32, {value->reals.size()}, value->reals.data()};
    if (value->kind == Kind::real || value->kind == Kind::integer) view.shape = {};
    tensor = Tensor(view);
  }
  for (const char* name : {"value_string", "value_strings"}) {
    const Attribute* value = attributes.find(name);
    if (value == nullptr) continue;
    if (!is_full_engine()) fail(ErrorCode::unsupported, "type {}", DataType::string);
    const bool is_list = value->kind == Attribute::Kind::texts;
    tensor = Tensor::of_strings(is_list ? Shape{value->texts.size()} : Shape{}, value->texts);
  }
  if (!tensor) fail(ErrorCode::bad_attribute, "it has no value");
  t.set_output(0, t.builder.graph().add_constant(tensor));
}

void lower_cast_like(Translation& t) { t.set_output(0, t.builder.cast(t.input(0), t.type(1))); }

void lower_is_inf(Translation& t) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  // Nothing equals NaN.
  const auto end = [&](const char* attribute, float value) {
    return t.builder.real(
        t.integer(attribute, 1) != 0 ? value : std::numeric_limits<float>::quiet_NaN(), t.type());
  };
  define(t, "x low high => Or(Equal(x, low), Equal(x, high))",
         {t.input(0), end("detect_negative", -infinity), end("detect_positive", infinity)});
}

void lower_mean(Translation& t) {
  const ValueId count = t.builder.real(static_cast<float>(t.node.inputs.size()), t.type());
  define(t, "sum count => Div(sum, count)", {call(t.builder, "Sum", t.node.inputs, {})[0], count});
}

void lower_bitwise_not(Translation& t) { define(t, "x => BitwiseXor(x, -1)", {t.input(0)}); }

void lower_scatter(Translation& t) {
  t.set_output(0, call(t.builder, "ScatterElements", t.node.inputs, t.node.attributes)[0]);
}

void lower_compress(Translation& t) {
  const bool is_flat = t.node.attributes.find("axis") == nullptr;
  const ValueId x =
      is_flat ? decompose(t.builder, "x => Reshape(x, [-1])", {t.input(0)}) : t.input(0);
  define(t, "x keep => Gather(x, Squeeze(NonZero(keep), [0]), ...attributes)", {x, t.input(1)});
}

// Whether Gemm's C is known to be no larger than a row of the product.
bool is_one_row(const Translation& t) {
  const Tensor& b = t.builder.graph().constant(t.input(1));
  const Tensor& c = t.builder.graph().constant(t.input(2));
  const size_t columns = b ? b.shape()[t.integer("transB") != 0 ? 0 : 1] : 1;
  return c &&
         (c.shape() == Shape{} || c.shape() == Shape{columns} || c.shape() == Shape{1, columns});
}

void lower_gemm(Translation& t) {
  Builder& g = t.builder;
  const auto factor = [&](const char* name) { return t.node.attributes.real(name, 1); };
  // Integers are scaled in float64, since alpha and beta need not be whole.
  DataType type = is_floating(t.type()) || (factor("alpha") == 1 && factor("beta") == 1)
                      ? t.type()
                      : DataType::float64;
  // Half floats are widened only here, so that is_one_row() still finds the constants.
  if (is_half(type)) type = DataType::float32;
  const auto matrix = [&](size_t i, const char* flag) {
    const ValueId x = gemm_matrix(t, i, flag);
    return is_half(t.type()) && t.type(i) == t.type() ? g.cast(x, type) : x;
  };
  const auto scaled = [&](ValueId x, const char* name) {
    x = g.cast(x, type);
    return factor(name) == 1 ? x : g.op("Mul", {x, g.real(factor(name), type)});
  };
  const ValueId a = matrix(0, "transA");
  const ValueId b = matrix(1, "transB");
  ValueId y = scaled(g.op("MatMul", {a, b}), "alpha");
  if (t.has_input(2) && factor("beta") != 0) {
    y = g.op("Add", {y, scaled(t.input(2), "beta")});
    // Add would let a larger C broadcast the product. A Reshape to the product's shape refuses
    // that.
    if (!is_one_row(t)) {
      // The sizes come from A and B as they are given, which may still be quantized.
      const auto size = [&](size_t i, int64_t axis) {
        return g.op("Shape", {t.input(i)},
                    Attributes().set_integer("start", axis).set_integer("end", axis + 1));
      };
      const ValueId rows = size(0, t.integer("transA") != 0 ? 1 : 0);
      y = decompose(g, "y rows columns => Reshape(y, Concat(rows, columns, axis=0), allowzero=1)",
                    {y, rows, size(1, t.integer("transB") != 0 ? 0 : 1)});
      g.graph().values[y].rank = 2;
    }
  }
  t.set_output(0, g.cast(y, t.type()));
}

constexpr Lowering table[] = {
    {.op_type = "BitwiseNot", .inputs = "x", .types = types::integers, .lower = lower_bitwise_not},
    {.op_type = "CastLike",
     .engine = Engine::lite,
     .inputs = "x like",
     .types = types::all,
     .attributes = "saturate:int round_mode:string",
     .lower = lower_cast_like},
    {.op_type = "Compress",
     .inputs = "x condition",
     .types = types::all,
     .attributes = "axis:int",
     .lower = lower_compress},
    {.op_type = "Constant",
     .engine = Engine::lite,
     .inputs = "",
     .types = types::all,
     .attributes = "sparse_value:tensor value:tensor value_float:float value_floats:floats "
                   "value_int:int value_ints:ints value_string:string value_strings:strings",
     .lower = lower_constant},
    {.op_type = "Gemm",
     .engine = Engine::lite,
     .inputs = "a b c?",
     .types = types::numbers | types::halves,
     .attributes = "alpha:float beta:float transA:int transB:int broadcast:int",
     .lower = lower_gemm},
    {.op_type = "Identity",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::all,
     .lower = lower_identity},
    {.op_type = "IsInf",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .attributes = "detect_negative:int detect_positive:int",
     .lower = lower_is_inf},
    {.op_type = "Mean",
     .engine = Engine::lite,
     .inputs = "x...",
     .types = types::reals,
     .lower = lower_mean},
    {.op_type = "Scatter",
     .inputs = "data indices updates",
     .types = types::all,
     .attributes = "axis:int",
     .lower = lower_scatter},
};

}  // namespace

FOURLANE_FAMILY(basic_lowerings, table)

}  // namespace fourlane::onnx
