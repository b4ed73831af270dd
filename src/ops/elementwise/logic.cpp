// Comparisons, boolean algebra and selection.
#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

using kernels::Comparison;

// In a row's variant: the comparison is made with the operands exchanged.
constexpr uint8_t exchanged = 16;

template <Comparison Test>
Fault wide_compare(Domain domain, Domain /*same*/, Wide* a, const Wide* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const bool equal = domain == Domain::real ? a[i].real == b[i].real : a[i].bits == b[i].bits;
    if constexpr (Test == Comparison::equal || Test == Comparison::unequal) {
      a[i].bits = equal == (Test == Comparison::equal);
    } else {
      a[i].bits = is_less(domain, a[i], b[i]) || (equal && Test == Comparison::less_or_equal);
    }
  }
  return {};
}

void emit_compare(Planning& p, Comparison test, const Operand& a, const Operand& b) {
  const Operand y = p.output(0, broadcast(a.shape, b.shape));
  if (offload_pointwise(p, static_cast<Pointwise>(test), y, a, b)) return;
  if (a.type != DataType::float32) {
    static constexpr WideFunction* functions[] = {
        wide_compare<Comparison::equal>, wide_compare<Comparison::unequal>,
        wide_compare<Comparison::less>, wide_compare<Comparison::less_or_equal>};
    return emit_wide(p, functions[static_cast<size_t>(test)], a, b, y);
  }
  const BinaryLoops loops = make_binary_loops(p, a.shape, b.shape, y.shape);
  const Address left = a.address;
  const Address right = b.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    for_each_matrix(loops.nest, [&](const Offsets& at) {
      context.kernels.compare(test, loops.rows, context.at(left) + at[0], context.at(right) + at[1],
                              context.at<uint8_t>(out) + at[2]);
    });
  });
}

void plan_compare(Planning& p) {
  const auto variant = p.variant<uint8_t>();
  const size_t left = variant >= exchanged ? 1 : 0;
  emit_compare(p, static_cast<Comparison>(variant % exchanged), p.input(left), p.input(1 - left));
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
  const Operand y = p.output_in_place(0, shape, 3);
  if (offload_pointwise(p, Pointwise::where, y, p.input(0), yes, no)) return;
  const LoopNest nest =
      make_nest(p, shape,
                {broadcast_strides(p.input(0).shape, shape), broadcast_strides(yes.shape, shape),
                 broadcast_strides(no.shape, shape), strides_of(shape)});
  const size_t width = size_of(y.type);
  const Address condition = p.input(0).address;
  const Address a = yes.address;
  const Address b = no.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const size_t count = nest.columns().extent;
    const Offsets steps = nest.columns().strides;
    for_each_row(nest, [&](const Offsets& at) {
      const uint8_t* holds = context.at<uint8_t>(condition) + at[0];
      if (width == sizeof(float) && steps[0] == 1) {
        return context.kernels.where(count, holds, context.at(a) + at[1], steps[1] == 0,
                                     context.at(b) + at[2], steps[2] == 0, context.at(out) + at[3]);
      }
      by_width(width, [&]<class Element>(Element) {
        for (size_t i = 0; i < count; ++i) {
          context.at<Element>(out)[at[3] + i] = holds[i * steps[0]] != 0
                                                    ? context.at<Element>(a)[at[1] + i * steps[1]]
                                                    : context.at<Element>(b)[at[2] + i * steps[2]];
        }
      });
    });
  });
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

constexpr Operator operators[] = {
    predicate("Equal", "a:T b:T", types::numbers | types::boolean, plan_compare,
              variant_of(Comparison::equal)),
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
