// Functions of one tensor, element by element.
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common/copy.h"
#include "ops/common/map.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using descriptor::UnaryCall;
using kernels::Binary;
using kernels::Unary;

constexpr float infinity = std::numeric_limits<float>::infinity();

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// NaN passes, and `high` wins over `low`.
double clamped(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// The functions that have no loop for float64.
double apply(Unary function, double x, double alpha, double beta) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (function) {
    case Unary::erf: return std::erf(x);
    case Unary::softplus: return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
    case Unary::gelu: return x * std::erfc(-x / sqrt2) / 2;
    case Unary::gelu_tanh: return x * sigmoid(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
    case Unary::hard_swish: return x * clamped(x / 6 + 0.5, 0, 1);
    case Unary::hard_sigmoid: return clamped(alpha * x + beta, 0, 1);
    case Unary::leaky_relu: return x < 0 ? alpha * x : x;
    case Unary::swish: return x * sigmoid(alpha * x);
    default: return beta * (x > 0 ? x : alpha * std::expm1(x));  // Selu.
  }
}

ElementLoop* elementary_loop(Unary function) {
  switch (function) {
    case Unary::exp: return element_loops::exp;
    case Unary::log: return element_loops::log;
    case Unary::tanh: return element_loops::tanh;
    case Unary::sigmoid: return element_loops::sigmoid;
    case Unary::sine: return element_loops::sin;
    case Unary::cosine: return element_loops::cos;
    default: return nullptr;
  }
}

Operand same_shape_output(Planning& p) { return p.output_in_place(0, p.input(0).shape); }

void apply_kernel(Planning& p, Unary function, float alpha = 0, float beta = 0) {
  emit_unary(p, function, p.input(0), same_shape_output(p), alpha, beta);
}

void plan_unary(Planning& p) {
  if (is_floating(p.input(0).type)) {
    const UnaryCall call = unary_call_of(p.graph(), p.node());
    return apply_kernel(p, call.function, call.alpha, call.beta);
  }
  const Operand& x = p.input(0);
  emit_map(p, {element_loops::integer_unary(p.variant<Unary>(), loop_type(x.type))},
           same_shape_output(p), x);
}

void plan_float64_function(Planning& p) {
  const UnaryCall call = unary_call_of(p.graph(), p.node());
  const Operand& x = p.input(0);
  const Operand y = same_shape_output(p);
  if (offload_stage(p, x, {.unary = call}, y)) return;
  if (ElementLoop* const loop = elementary_loop(call.function))
    return emit_map(p, computed_in(DataType::float64, loop), y, x);
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      context.at<double>(out)[i] =
          apply(call.function, context.at<double>(in)[i], call.alpha, call.beta);
    }
  });
}

void plan_relu(Planning& p) {
  const Operand& x = p.input(0);
  if (x.type == DataType::float32) return apply_kernel(p, Unary::clamp, 0, infinity);
  emit_binary(p, Binary::max, x, zero(x.type), same_shape_output(p));
}

void plan_clip(Planning& p) {
  check_scalar(p, 1, "min");
  check_scalar(p, 2, "max");
  Operand x = p.input(0);
  const Operand& low = p.input(1);
  const Operand& high = p.input(2);
  if (!low && !high) return p.set_output(0, x);
  if (x.type == DataType::float32 && low.is_known() && high.is_known()) {
    const auto bound = [&](size_t i, float fallback) {
      return p.input(i) ? static_cast<float>(wide_contents(p, i).real) : fallback;
    };
    const float lowest = bound(1, -infinity);
    const float highest = bound(2, infinity);
    if (!std::isnan(lowest) && !std::isnan(highest)) {
      return apply_kernel(p, Unary::clamp, lowest, highest);
    }
  }
  const Operand y = same_shape_output(p);
  // A second device takes the two bounds one at a time.
  if (low && high && !p.node().on_device)
    return emit_map(p, {element_loops::clamp(loop_type(x.type))}, y, x, low, high);
  if (low) {
    emit_binary(p, Binary::max, x, low.view({}), y);
    x = y;
  }
  if (high) emit_binary(p, Binary::min, x, high.view({}), y);
}

Unary gelu_form(const Attributes& attributes) {
  return attributes.choice("approximate", "none tanh") == 0 ? Unary::gelu : Unary::gelu_tanh;
}

void infer_gelu(Inference& inference) {
  gelu_form(inference.attributes());
  same_rank(inference);
}

float selu_alpha(const Attributes& attributes) {
  return attributes.real("alpha", 1.67326319217681884765625f);
}

float selu_gamma(const Attributes& attributes) {
  return attributes.real("gamma", 1.05070102214813232421875f);
}

void infer_selu(Inference& inference) {
  const Attributes& attributes = inference.attributes();
  if (!std::isfinite(selu_alpha(attributes)) || !std::isfinite(selu_gamma(attributes))) {
    fail(ErrorCode::bad_attribute, "alpha and gamma must be finite");
  }
  same_rank(inference);
}

void plan_selu_grad(Planning& p) {
  const Operand& x = p.input(0);
  check_input_shape(p, 1, "dy", x.shape);
  const float alpha = selu_alpha(p.attributes());
  const float gamma = selu_gamma(p.attributes());
  const size_t count = x.elements();
  const Address in = x.address;
  const Address dy = p.input(1).address;
  const Address dx = p.output_in_place(0, x.shape, 2).address;
  p.step([=](const StepContext& context) {
    full_only(context.kernels)
        .selu_grad(alpha, gamma, context.at(in), context.at(dy), context.at(dx), count);
  });
}

constexpr Operator unary(const char* name, Unary function, TypeSet types = types::reals) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = "x:T",
          .outputs = "y:T",
          .types = types,
          .infer = same_rank,
          .plan = plan_unary,
          .variant = variant_of(function),
          .primitive = Primitive::elementwise,
          .traits = Trait::unary,
          .layout = Layout::elementwise};
}

constexpr Operator stepwise(const char* name, Unary function, TypeSet types = types::reals) {
  Operator op = unary(name, function, types);
  op.traits = op.traits | Trait::discontinuous;
  return op;
}

// Lite leaves float64 to the full engine, since it takes so much of the C library.
constexpr Operator elementary(const char* name, Unary function, const char* attributes = "",
                              void (*infer)(Inference&) = same_rank) {
  Operator op = unary(name, function);
  op.attributes = attributes;
  op.infer = infer;
  op.only_full = {.types = only(DataType::float64), .plan = plan_float64_function};
  return op;
}

constexpr Operator clamp(const char* name, Signature inputs, void (*plan)(Planning&),
                         Layout layout) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = inputs,
          .outputs = "y:T",
          .types = types::numbers,
          .infer = same_rank,
          .plan = plan,
          .variant = variant_of(Unary::clamp),
          .primitive = Primitive::elementwise,
          .traits = Trait::unary | Trait::clamps,
          .layout = layout};
}

constexpr Operator operators[] = {
    unary("Abs", Unary::abs, types::numbers),
    unary("Neg", Unary::negate, types::numbers),
    stepwise("Sign", Unary::sign, types::numbers),
    stepwise("Floor", Unary::floor),
    stepwise("Ceil", Unary::ceil),
    stepwise("Round", Unary::round),
    unary("Sqrt", Unary::sqrt),
    unary("Reciprocal", Unary::reciprocal),
    elementary("Exp", Unary::exp),
    elementary("Log", Unary::log),
    elementary("Tanh", Unary::tanh),
    elementary("Erf", Unary::erf),
    elementary("Sigmoid", Unary::sigmoid),
    elementary("Softplus", Unary::softplus),
    elementary("HardSwish", Unary::hard_swish),
    elementary("Gelu", Unary::gelu, "approximate:string", infer_gelu),
    elementary("HardSigmoid", Unary::hard_sigmoid, "alpha:float beta:float"),
    elementary("LeakyRelu", Unary::leaky_relu, "alpha:float"),
    elementary("Selu", Unary::selu, "alpha:float gamma:float", infer_selu),
    elementary("Swish", Unary::swish, "alpha:float"),
    elementary("Sin", Unary::sine),
    elementary("Cos", Unary::cosine),
    clamp("Relu", "x:T", plan_relu, Layout::elementwise),
    clamp("Clip", "x:T min:T? max:T?", plan_clip, Layout::axes),
    {.name = "ai.fourlane.SeluGrad",
     .inputs = "x:T dy:T",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "alpha:float gamma:float",
     .infer = infer_selu,
     .plan = plan_selu_grad,
     .layout = Layout::elementwise},
};

}  // namespace

UnaryCall unary_call_of(const Graph& graph, const Node& node) {
  const Attributes& attributes = node.attributes;
  const auto bound = [&](size_t i, float fallback) {
    return node.input(i) != no_value ? graph.constant(node.inputs[i]).elements<float>()[0]
                                     : fallback;
  };
  switch (const auto function = static_cast<Unary>(node.op->variant)) {
    case Unary::gelu: return {gelu_form(attributes)};
    case Unary::hard_sigmoid:
      return {function, attributes.real("alpha", 0.2f), attributes.real("beta", 0.5f)};
    case Unary::leaky_relu: return {function, attributes.real("alpha", 0.01f)};
    case Unary::selu: return {function, selu_alpha(attributes), selu_gamma(attributes)};
    case Unary::swish: return {function, attributes.real("alpha", 1)};
    case Unary::clamp:
      return {function, bound(1, node.is("Relu") ? 0 : -infinity), bound(2, infinity)};
    default: return {function};
  }
}

bool offload_stage(Planning& p, const Operand& x, const descriptor::Stage& stage,
                   const Operand& y) {
  return p.offload(descriptor::Elementwise{.x = x, .stages = {&stage, 1}, .y = y});
}

void emit_unary(Planning& p, Unary function, const Operand& x, const Operand& y, float alpha,
                float beta) {
  if (offload_stage(p, x, {.unary = {function, alpha, beta}}, y)) return;
  if (x.type == DataType::float64) {
    ElementLoop* const loop = element_loops::simple_float64_unary(function);
    if (loop == nullptr) fail(ErrorCode::internal, "type {}", x.type);
    return emit_map(p, {loop}, y, x);
  }
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    context.split(count, 2, [&](size_t first, size_t last, size_t /*thread*/) {
      context.kernels.unary(function, alpha, beta, context.at(in) + first, context.at(out) + first,
                            last - first);
    });
  });
}

void emit_saturation(Planning& p, const Operand& x, DataType type, bool lowers_nan) {
  const float levels = size_of(type) == 1 ? 256 : 65536;
  const float lowest = is_signed_integer(type) ? -levels / 2 : 0;
  const float highest = lowest + levels - 1;
  if (offload_stage(p, x, {.unary = {Unary::clamp, lowest, highest}}, x)) return;
  const auto loop_for = lowers_nan ? element_loops::clamp_lowering_nan : element_loops::clamp;
  emit_map(p, {loop_for(loop_type(x.type))}, x, x, scalar(p, lowest, x.type),
           scalar(p, highest, x.type));
}

FOURLANE_FAMILY(activation_operators, operators)

}  // namespace fourlane
