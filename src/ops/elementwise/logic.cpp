// Comparisons, boolean algebra and selection.
#include "ops/common/copy.h"
#include "ops/common/map.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using kernels::Comparison;

// In a row's variant: the comparison is made with the operands exchanged.
constexpr uint8_t exchanged = 16;

void emit_compare(Planning& p, Comparison test, const Operand& a, const Operand& b) {
  const Operand y = p.output(0, broadcast(a.shape, b.shape));
  if (offload_pointwise(p, static_cast<Pointwise>(test), y, a, b)) return;
  emit_map(p, {element_loops::compare(test, loop_type(a.type))}, y, a, b);
}

void plan_compare(Planning& p) {
  const auto variant = p.variant<uint8_t>();
  const size_t left = variant >= exchanged ? 1 : 0;
  emit_compare(p, static_cast<Comparison>(variant % exchanged), p.input(left), p.input(1 - left));
}

void plan_equal_strings(Planning& p) {
  const Shape shape = broadcast(p.input(0).shape, p.input(1).shape);
  const Address a = expanded(p, p.input(0), shape).address;
  const Address b = expanded(p, p.input(1), shape).address;
  const Address out = p.output(0, shape).address;
  const size_t count = shape.elements();
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<uint8_t>(out)[i] =
          context.at<StringRef>(a)[i].text() == context.at<StringRef>(b)[i].text();
  });
}

void plan_is_nan(Planning& p) { emit_compare(p, Comparison::unequal, p.input(0), p.input(0)); }

void plan_not(Planning& p) {
  emit_compare(p, Comparison::equal, p.input(0), zero(DataType::boolean));
}

// On 0 and 1, "and" is the minimum and "or" the maximum.
void plan_and_or(Planning& p) {
  const Operand y = p.output_in_place(0, broadcast(p.input(0).shape, p.input(1).shape), 2);
  const auto function = p.variant<kernels::Binary>();
  const size_t if_first = function == kernels::Binary::min ? 1 : 0;
  if (!offload_pointwise(p, Pointwise::where, y, p.input(0), p.input(if_first),
                         p.input(1 - if_first)))
    emit_binary(p, function, p.input(0), p.input(1), y);
}

void plan_where(Planning& p) {
  const Operand& yes = p.input(1);
  const Operand& no = p.input(2);
  const Shape shape = broadcast(p.input(0).shape, broadcast(yes.shape, no.shape));
  emit_where(p, p.input(0), yes, no, p.output_in_place(0, shape, 3));
}

constexpr Operator predicate(const char* name, Signature inputs, TypeSet types,
                             void (*plan)(Planning&), uint8_t variant = 0) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = inputs,
          .outputs = "y:boolean",
          .types = types,
          .infer = broadcast_rank,
          .plan = plan,
          .variant = variant,
          .primitive = Primitive::pointwise,
          .layout = Layout::elementwise};
}

constexpr Operator ordering(const char* name, Comparison test, uint8_t flags = 0) {
  return predicate(name, "a:T b:T", types::numbers, plan_compare, variant_of(test) + flags);
}

constexpr Operator equality() {
  Operator row = predicate("Equal", "a:T b:T", types::numbers | types::boolean | types::string,
                           plan_compare, variant_of(Comparison::equal));
  row.only_full = {.types = types::string, .plan = plan_equal_strings};
  return row;
}

constexpr Operator operators[] = {
    equality(),
    ordering("Less", Comparison::less),
    ordering("LessOrEqual", Comparison::less_or_equal),
    ordering("Greater", Comparison::less, exchanged),
    ordering("GreaterOrEqual", Comparison::less_or_equal, exchanged),
    predicate("IsNaN", "x:T", types::reals, plan_is_nan),
    predicate("Not", "x:T", types::boolean, plan_not),
    predicate("And", "a:T b:T", types::boolean, plan_and_or, variant_of(kernels::Binary::min)),
    predicate("Or", "a:T b:T", types::boolean, plan_and_or, variant_of(kernels::Binary::max)),
    predicate("Xor", "a:T b:T", types::boolean, plan_compare, variant_of(Comparison::unequal)),
    {.name = "Where",
     .engine = Engine::lite,
     .inputs = "condition:boolean a:T b:T",
     .outputs = "y:T",
     .types = types::all,
     .infer = broadcast_rank,
     .plan = plan_where,
     .primitive = Primitive::pointwise,
     .layout = Layout::elementwise},
};

}  // namespace

FOURLANE_FAMILY(logic_operators, operators)

}  // namespace fourlane
