// Functions that come from the C library, an element at a time and in float64.
#include <cmath>

#include "ops/common/wide.h"

namespace fourlane {
namespace {

using Function = double(double);

void emit_function(Planning& p, Function* function) {
  const Operand& x = p.input(0);
  const DataType type = x.type;
  const size_t count = x.elements();
  const Address in = x.address;
  const Operand y = p.output_in_place(0, x.shape);
  if (offload_pointwise(p, p.variant<Pointwise>(), y, x)) return;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    by_real(type, [&]<class Real>(Real) {
      for (size_t i = 0; i < count; ++i)
        context.at<Real>(out)[i] = static_cast<Real>(function(context.at<Real>(in)[i]));
    });
  });
}

template <Function* Which>
constexpr Operator function(const char* name, Engine engine = Engine::full) {
  return {.name = name,
          .engine = engine,
          .inputs = "x:T",
          .outputs = "y:T",
          .types = types::reals,
          .infer = same_rank,
          .plan = [](Planning& p) { emit_function(p, Which); },
          .layout = Layout::elementwise};
}

// One that a second device may take.
template <Function* Which>
constexpr Operator function(const char* name, Pointwise on_device) {
  Operator row = function<Which>(name, Engine::lite);
  row.variant = variant_of(on_device);
  row.primitive = Primitive::pointwise;
  return row;
}

Fault angles(Domain /*y_domain*/, Domain /*x_domain*/, Wide* y, const Wide* x, size_t count) {
  for (size_t i = 0; i < count; ++i) y[i].real = std::atan2(y[i].real, x[i].real);
  return {};
}

void plan_atan2(Planning& p) {
  const Operand& y = p.input(0);
  const Operand& x = p.input(1);
  emit_wide(p, angles, y, x, p.output(0, broadcast(y.shape, x.shape)));
}

constexpr Operator operators[] = {
    function<std::sin>("Sin", Pointwise::sine),
    function<std::cos>("Cos", Pointwise::cosine),
    function<std::tan>("Tan"),
    function<std::asin>("Asin"),
    function<std::acos>("Acos"),
    function<std::atan>("Atan"),
    function<std::sinh>("Sinh"),
    function<std::cosh>("Cosh"),
    function<std::asinh>("Asinh"),
    function<std::acosh>("Acosh"),
    function<std::atanh>("Atanh"),
    function<std::expm1>("fourlane.Expm1", Engine::lite),
    {.name = "fourlane.Atan2",
     .inputs = "y:T x:T",
     .outputs = "angle:T",
     .types = types::reals,
     .infer = broadcast_rank,
     .plan = plan_atan2,
     .layout = Layout::elementwise},
};

}  // namespace

FOURLANE_FAMILY(trigonometry_operators, operators)

}  // namespace fourlane
