// Activations that decompose into other operators.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

void lower_elu(Translation& t) {
  t.node.attributes.set_real("alpha", t.node.attributes.real("alpha", 1));
  define(t, "x => Selu(x, ...attributes, gamma=1)", {t.input(0)});
}

void lower_celu(Translation& t) {
  if (t.node.attributes.real("alpha", 1) == 1) return lower_elu(t);
  define(t,
         "x alpha => below = Mul(alpha, fourlane.Expm1(Div(Clip(x, none, 0), alpha))); "
         "Where(Greater(x, 0), x, below)",
         {t.input(0), t.real("alpha", 1)});
}

void lower_mish(Translation& t) { define(t, "x => Mul(x, Tanh(Softplus(x)))", {t.input(0)}); }

void lower_softsign(Translation& t) { define(t, "x => Div(x, Add(1, Abs(x)))", {t.input(0)}); }

void lower_quick_gelu(Translation& t) {
  t.node.attributes.set_real("alpha", t.node.attributes.real("alpha", 1.702f));
  define(t, "x => Swish(x, ...attributes)", {t.input(0)});
}

void lower_thresholded_relu(Translation& t) {
  define(t, "x alpha => Where(Greater(x, alpha), x, 0)", {t.input(0), t.real("alpha", 1)});
}

// Integers are shrunk in float64, since the bound and the bias need not be whole.
void lower_shrink(Translation& t) {
  Builder& g = t.builder;
  const DataType type = t.type();
  if (!is_floating(type)) t.node.inputs[0] = g.cast(t.input(0), DataType::float64);
  const Attributes& attributes = t.node.attributes;
  const bool only_drops = attributes.real("bias", 0) == 0 && attributes.real("lambd", 0.5f) >= 0;
  const char* const formula =
      only_drops ? "x bound bias => Where(Greater(Abs(x), bound), x, 0)"
                 : "x bound bias => above = Where(Greater(x, bound), Sub(x, bias), 0);"
                   "Where(Less(x, Neg(bound)), Add(x, bias), above)";
  const ValueId y = decompose(g, formula, {t.input(0), t.real("lambd", 0.5f), t.real("bias", 0)});
  t.set_output(0, g.cast(y, type));
}

// Gelu, FastGelu and BiasGelu.
void lower_microsoft_gelu(Translation& t) {
  if (t.has_input(1) && t.rank(1) > 1) fail(ErrorCode::bad_shape, "the bias must be a list");
  const ValueId x =
      t.has_input(1) ? apply_to(t.builder, t.input(0), "Add", t.input(1), "the bias") : t.input(0);
  if (t.op_type.ends_with("FastGelu")) t.node.attributes.set_text("approximate", "tanh");
  define(t, "x => Gelu(x, ...attributes)", {x});
}

constexpr Lowering table[] = {
    {.op_type = "Celu",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float",
     .lower = lower_celu},
    {.op_type = "Elu",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float",
     .lower = lower_elu},
    {.op_type = "Mish",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .lower = lower_mish},
    {.op_type = "Shrink",
     .inputs = "x",
     .types = types::numbers,
     .attributes = "bias:float lambd:float",
     .lower = lower_shrink},
    {.op_type = "Softsign", .inputs = "x", .types = types::reals, .lower = lower_softsign},
    {.op_type = "ThresholdedRelu",
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float",
     .lower = lower_thresholded_relu},
    {.op_type = "com.microsoft.BiasGelu",
     .engine = Engine::lite,
     .inputs = "x bias",
     .types = types::reals,
     .lower = lower_microsoft_gelu},
    {.op_type = "com.microsoft.FastGelu",
     .engine = Engine::lite,
     .inputs = "x bias?",
     .types = types::reals,
     .lower = lower_microsoft_gelu},
    {.op_type = "com.microsoft.Gelu",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .lower = lower_microsoft_gelu},
    {.op_type = "com.microsoft.QuickGelu",
     .engine = Engine::lite,
     .inputs = "x",
     .types = types::reals,
     .attributes = "alpha:float",
     .lower = lower_quick_gelu},
};

}  // namespace

FOURLANE_FAMILY(activation_lowerings, table)

}  // namespace fourlane::onnx
