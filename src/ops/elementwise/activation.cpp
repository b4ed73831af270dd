// Functions of one tensor, element by element.
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common/copy.h"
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

double apply(Unary function, double x, double alpha, double beta) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (function) {
    case Unary::abs: return std::fabs(x);
    case Unary::negate: return -x;
    case Unary::sign: return std::fabs(x) > 0 ? std::copysign(1.0, x) : x;
    case Unary::floor: return std::floor(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::round: return std::nearbyint(x);
    case Unary::sqrt: return std::sqrt(x);
    case Unary::square: return x * x;
    case Unary::reciprocal: return 1 / x;
    case Unary::exp: return std::exp(x);
    case Unary::log: return std::log(x);
    case Unary::tanh: return std::tanh(x);
    case Unary::erf: return std::erf(x);
    case Unary::sigmoid: return sigmoid(x);
    case Unary::softplus: return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
    case Unary::gelu: return x * std::erfc(-x / sqrt2) / 2;
    case Unary::gelu_tanh: return x * sigmoid(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
    case Unary::hard_swish: return x * clamped(x / 6 + 0.5, 0, 1);
    case Unary::clamp: return clamped(x, alpha, beta);
    case Unary::hard_sigmoid: return clamped(alpha * x + beta, 0, 1);
    case Unary::leaky_relu: return x < 0 ? alpha * x : x;
    case Unary::swish: return x * sigmoid(alpha * x);
    case Unary::selu: break;
  }
  return beta * (x > 0 ? x : alpha * std::expm1(x));
}

// The second operand names the function.
Fault integer_unary(Domain domain, Domain /*unused*/, Wide* x, const Wide* function, size_t count) {
  const auto which = static_cast<Unary>(function->bits);
  for (size_t i = 0; i < count; ++i) {
    const bool negative = is_less(domain, x[i], {});
    if (which == Unary::sign) {
      x[i].bits = negative ? UINT64_MAX : x[i].bits != 0;
    } else if (which == Unary::negate || negative) {
      x[i].bits = 0 - x[i].bits;
    }
  }
  return {};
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
  const Operand function{DataType::uint8, {}, Address::of(&p.node().op->variant)};
  emit_wide(p, integer_unary, p.input(0), function, same_shape_output(p));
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

constexpr Operator unary(const char* name, Unary function, TypeSet types = types::reals,
                         const char* attributes = "", void (*infer)(Inference&) = same_rank) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = "x:T",
          .outputs = "y:T",
          .types = types,
          .attributes = attributes,
          .infer = infer,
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
    unary("Exp", Unary::exp),
    unary("Log", Unary::log),
    unary("Tanh", Unary::tanh),
    unary("Erf", Unary::erf),
    unary("Sigmoid", Unary::sigmoid),
    unary("Softplus", Unary::softplus),
    unary("HardSwish", Unary::hard_swish),
    unary("Gelu", Unary::gelu, types::reals, "approximate:string", infer_gelu),
    unary("HardSigmoid", Unary::hard_sigmoid, types::reals, "alpha:float beta:float"),
    unary("LeakyRelu", Unary::leaky_relu, types::reals, "alpha:float"),
    unary("Selu", Unary::selu, types::reals, "alpha:float gamma:float", infer_selu),
    unary("Swish", Unary::swish, types::reals, "alpha:float"),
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
  const DataType type = x.type;
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    if (type == DataType::float32) {
      return context.split(count, 2, [&](size_t first, size_t last, size_t /*thread*/) {
        context.kernels.unary(function, alpha, beta, context.at(in) + first,
                              context.at(out) + first, last - first);
      });
    }
    for (size_t i = 0; i < count; ++i) {
      context.at<double>(out)[i] = apply(function, context.at<double>(in)[i], alpha, beta);
    }
  });
}

void emit_saturation(Planning& p, const Operand& x, DataType type) {
  const float levels = size_of(type) == 1 ? 256 : 65536;
  const float lowest = is_signed_integer(type) ? -levels / 2 : 0;
  emit_unary(p, Unary::clamp, x, x, lowest, lowest + levels - 1);
}

FOURLANE_FAMILY(activation_operators, operators)

}  // namespace fourlane
