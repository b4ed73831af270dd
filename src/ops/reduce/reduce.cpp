#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/reduction.h"

namespace fourlane {
namespace {

using kernels::AxisView;
using kernels::Reduction;

bool keeps_axes(const Attributes& attributes) { return attributes.integer("keepdims", 1) != 0; }

void infer_reduce(Inference& inference) {
  if (keeps_axes(inference.attributes())) return same_rank(inference);
  const int rank = inference.input(0).rank;
  const int count = inference.constant_length(1);
  if (rank >= 0 && count > 0) inference.set_rank(rank - count);
  if (inference.node().input(1) == no_value &&
      inference.attributes().integer("noop_with_empty_axes") == 0)
    inference.set_rank(0);
}

void plan_reduce(Planning& p) {
  uint32_t mask = axis_mask(p, p.integers(1), p.input(0).rank());
  if (mask == 0 && p.attributes().integer("noop_with_empty_axes") == 0) mask = UINT32_MAX;
  Operand y = p.input(0);

  Shape result;
  Shape order;  // The axes that stay, then those that go.
  Shape going;
  for (size_t axis = 0; axis < y.rank(); ++axis) {
    const bool goes = (mask >> axis & 1) != 0;
    if (!goes || keeps_axes(p.attributes())) result.push_back(goes ? 1 : y.shape[axis]);
    if (y.shape[axis] != 1) (goes ? going : order).push_back(axis);
  }
  if (going.rank() == 0) return p.set_output(0, y.view(result));

  const auto reduction = p.variant<Reduction>();
  const size_t first = going[0];
  const size_t end = going.back() + 1;
  AxisView view{y.shape.elements(0, first), y.shape.elements(first, end),
                y.shape.elements(end, y.rank())};
  const auto splits_them = [&](size_t axis) { return axis > first && axis < end; };
  if (std::any_of(order.begin(), order.end(), splits_them)) {
    // Extremes may be taken in any order, and this leaves less to transpose.
    if (reduction == Reduction::max || reduction == Reduction::min) {
      Shape rest = y.shape;
      rest[first] = 1;
      y = reduced(p, reduction, y,
                  {view.outer, y.shape[first], y.shape.elements(first + 1, y.rank())})
              .view(rest);
    }
    const size_t staying = order.rank();
    order.append(going);
    for (size_t axis = 0; axis < y.rank(); ++axis) {
      if (p.input(0).shape[axis] == 1) order.push_back(axis);
    }
    y = transposed(p, y, order);
    view = {y.shape.elements(0, staying), y.shape.elements(staying, y.rank()), 1};
  }
  p.set_output(0, reduced(p, reduction, y, view).view(result));
}

constexpr Operator reduction(const char* name, Reduction kind, TypeSet types = types::numbers) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = "x:T axes:index?",
          .outputs = "y:T",
          .types = types,
          .attributes = "keepdims:int noop_with_empty_axes:int",
          .infer = infer_reduce,
          .plan = plan_reduce,
          .variant = variant_of(kind),
          .primitive = Primitive::reduce,
          .layout = Layout::axes};
}

constexpr Operator operators[] = {
    reduction("ReduceSum", Reduction::sum),
    reduction("ReduceMean", Reduction::mean),
    reduction("ReduceProd", Reduction::product),
    reduction("ReduceMax", Reduction::max, types::numbers | types::boolean),
    reduction("ReduceMin", Reduction::min, types::numbers | types::boolean),
};

}  // namespace

FOURLANE_FAMILY(reduce_operators, operators)

}  // namespace fourlane
