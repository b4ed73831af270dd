#include "ops/loops.h"

namespace fourlane {
namespace {

// With `flatten`, a row spans the axis and all later ones, as it did before opset 13.
kernels::AxisView softmax_rows(const Planning& p) {
  const Shape& shape = p.input(0).shape;
  kernels::AxisView view =
      view_around(shape, p.axis(p.attributes().integer("axis", -1), shape.rank()));
  if (p.attributes().integer("flatten") != 0) view.length *= std::exchange(view.inner, 1);
  return view;
}

void plan_softmax(Planning& p) {
  const kernels::AxisView view = softmax_rows(p);
  const Operand y = p.output_in_place(0, p.input(0).shape);
  p.step([view, logarithm = p.variant<bool>(), in = p.input(0).address, out = y.address](
             const Memory& m) { m.kernels.softmax(view, logarithm, m.at(in), m.at(out)); });
}

constexpr Operator operators[] = {
    {"Softmax", "T", "T", types::float32, "axis:i flatten:i", same_rank, plan_softmax},
    {"LogSoftmax", "T", "T", types::float32, "axis:i flatten:i", same_rank, plan_softmax,
     Layout::fixed, 1},
};

}  // namespace

std::span<const Operator> softmax_operators() { return operators; }

}  // namespace fourlane
