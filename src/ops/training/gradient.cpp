// What gradients and losses need besides the operators of ONNX.
#include <numeric>

#include "ops/common/copy.h"
#include "ops/common/indices.h"
#include "ops/common/reduction.h"

namespace fourlane {
namespace {

void plan_alias(Planning& p) { p.set_output(0, p.input(0)); }

// Checks that two shapes are equal. A loss that broadcast its targets would be silently wrong.
void plan_same_shape(Planning& p) {
  check_input_shape(p, 0, p.attributes().find("of")->texts[0].c_str(), p.input(1).shape);
  plan_alias(p);
}

// Checks that input 1, when it is added to input 0, makes no axis of that larger.
void plan_no_larger(Planning& p) {
  check_broadcasts_to(p.input(1).shape, p.input(0).shape,
                      p.attributes().find("of")->texts[0].c_str());
  plan_alias(p);
}

// Passes the activations on if they fit in the bytes of input 0, and otherwise lets them go. Output
// 0 is what is left of those bytes, or 0 if they did not fit: see training/recompute.cpp.
void plan_keep(Planning& p) {
  int64_t room = p.integers(0)[0];
  for (const Operand& activation : p.inputs().subspan(1))
    room -= static_cast<int64_t>(activation.bytes());
  auto* const left = p.table<int64_t>(1);
  *left = std::max<int64_t>(room, 0);
  p.set_output(0, {DataType::int64, {}, Address::of(left)});
  for (size_t i = 1; room > 0 && i < p.input_count(); ++i) p.set_output(i, p.input(i));
}

// Checks that each element is from 0 to 1.
void plan_probabilities(Planning& p) {
  const Operand& x = p.input(0);
  const size_t count = x.elements();
  const DataType type = x.type;
  const Address in = x.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      const double value =
          type == DataType::float32 ? context.at(in)[i] : context.at<double>(in)[i];
      if (value < 0 || value > 1) {
        return Fault{ErrorCode::bad_label, "element {} is no probability from 0 to 1",
                     static_cast<int64_t>(i)};
      }
    }
    return Fault{};
  });
  plan_alias(p);
}

// Sums input 0 down to the shape in input 1, from which it was broadcast.
void plan_sum_to_shape(Planning& p) {
  const Shape listed = shape_in(p, 1);
  Operand y = p.input(0);
  Shape shape = listed;
  for (size_t axis = 0; axis < shape.rank(); ++axis)
    shape[p.axis(static_cast<int64_t>(axis), shape.rank())] = listed[axis];
  check_broadcasts_to(shape, y.shape, "the result");
  const size_t added = y.rank() - shape.rank();
  const auto is_summed = [&](size_t axis) { return axis < added || shape[axis - added] == 1; };
  for (size_t axis = 0; axis < y.rank(); ++axis) {
    kernels::AxisView view{y.shape.elements(0, axis), 1, 1};
    Shape rest = y.shape;
    for (; axis < y.rank() && is_summed(axis); ++axis) view.length *= std::exchange(rest[axis], 1);
    view.inner = y.shape.elements(axis, y.rank());
    if (view.length != 1) y = reduced(p, kernels::Reduction::sum, y, view).view(rest);
  }
  p.set_output(0, y.view(shape));
}

// Fills a tensor of the shape in input 0 with 1, 2, 3 and so on.
void plan_positions(Planning& p) {
  const Operand y = p.output(0, shape_in(p, 0));
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    std::iota(context.at<uint32_t>(out), context.at<uint32_t>(out) + count, 1);
  });
}

// The gradient of Gather. It starts as zeros, and each row of dy is added where it was picked from.
void plan_gather_gradient(Planning& p) {
  enum Input : uint8_t { dy, gathered_indices, x_shape };
  const Shape shape = shape_in(p, x_shape);
  const size_t axis = p.axis(p.attributes().integer("axis"), shape.rank());
  const Operand& indices = p.input(gathered_indices);
  Shape picked = shape.part(0, axis);
  picked.append(indices.shape);
  picked.append(shape.part(axis + 1, shape.rank()));
  check_input_shape(p, dy, "dy", picked);
  const size_t count = indices.elements();
  const Address positions = checked_positions(p, indices, count, count, {shape[axis]});
  const Operand dx = expanded(p, zero(DataType::float32), shape);
  const kernels::AxisView view = view_around(shape, axis);
  const Address in = p.input(dy).address;
  const Address out = dx.address;
  p.step([=](const StepContext& context) {
    const float* from = context.at(in);
    const auto* const rows = context.at<const uint32_t>(positions);
    for (size_t outer = 0; outer < view.outer && view.inner > 0; ++outer) {
      float* const table = context.at(out) + outer * view.length * view.inner;
      for (size_t i = 0; i < count; ++i, from += view.inner) {
        float* const to = table + rows[i] * view.inner;
        if (view.inner == 1) {
          *to += *from;
        } else {
          context.kernels.binary(kernels::Binary::add, {1, view.inner}, to, from, to);
        }
      }
    }
  });
  p.set_output(0, dx);
}

constexpr Operator operators[] = {
    {.name = "ai.fourlane.StopGradient",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .infer = same_rank,
     .plan = plan_alias,
     .traits = Trait::only_for_training},
    {.name = "fourlane.Keep",
     .inputs = "room:int64 activations:any...",
     .outputs = "room:int64 kept:inferred...",
     .types = types::all,
     .plan = plan_keep},
    {.name = "fourlane.SameShape",
     .engine = Engine::lite,
     .inputs = "x:T other:T",
     .outputs = "y:T",
     .types = types::floats,
     .attributes = "of:string!",
     .infer = same_rank,
     .plan = plan_same_shape,
     .traits = Trait::only_checks},
    {.name = "fourlane.NoLarger",
     .engine = Engine::lite,
     .inputs = "x:T other:T",
     .outputs = "y:T",
     .types = types::floats | types::indices,
     .attributes = "of:string!",
     .infer = same_rank,
     .plan = plan_no_larger,
     .traits = Trait::only_checks,
     .layout = Layout::elementwise},
    {.name = "fourlane.Probabilities",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = same_rank,
     .plan = plan_probabilities,
     .traits = Trait::only_checks},
    {.name = "fourlane.SumToShape",
     .inputs = "x:T shape:int64",
     .outputs = "y:T",
     .types = types::float32,
     .plan = plan_sum_to_shape,
     .layout = Layout::axes},
    {.name = "fourlane.Positions",
     .inputs = "shape:int64",
     .outputs = "positions:int32",
     .types = types::all,
     .plan = plan_positions},
    {.name = "fourlane.GatherGrad",
     .inputs = "dy:T indices:index x_shape:int64",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "axis:int",
     .plan = plan_gather_gradient},
};

}  // namespace

FOURLANE_FAMILY(gradient_operators, operators)

}  // namespace fourlane
