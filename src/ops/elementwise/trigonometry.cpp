// The rarer elementary functions, which are computed in float64 for either type.
#include "ops/common/map.h"

namespace fourlane {
namespace {

void emit_function(Planning& p, ElementLoop* loop) {
  const Operand& x = p.input(0);
  emit_map(p, computed_in(DataType::float64, loop), p.output_in_place(0, x.shape), x);
}

template <ElementLoop* const& Loop>
constexpr Operator function(const char* name) {
  return {.name = name,
          .inputs = "x:T",
          .outputs = "y:T",
          .types = types::reals,
          .infer = same_rank,
          .plan = [](Planning& p) { emit_function(p, Loop); },
          .layout = Layout::elementwise};
}

void plan_atan2(Planning& p) {
  const Operand& y = p.input(0);
  const Operand& x = p.input(1);
  emit_map(p, computed_in(DataType::float64, element_loops::atan2),
           p.output(0, broadcast(y.shape, x.shape)), y, x);
}

constexpr Operator operators[] = {
    function<element_loops::tan>("Tan"),
    function<element_loops::asin>("Asin"),
    function<element_loops::acos>("Acos"),
    function<element_loops::atan>("Atan"),
    function<element_loops::sinh>("Sinh"),
    function<element_loops::cosh>("Cosh"),
    function<element_loops::asinh>("Asinh"),
    function<element_loops::acosh>("Acosh"),
    function<element_loops::atanh>("Atanh"),
    function<element_loops::expm1>("fourlane.Expm1"),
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
