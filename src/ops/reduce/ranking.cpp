// The largest elements, and where they are.
#include <cmath>
#include <cstring>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"
#include "ops/common/reduction.h"

namespace fourlane {
namespace {

using kernels::AxisView;
using kernels::Reduction;

// Returns body(Element{}), where Element is what the kernels take for a type of 4 or 8 bytes.
template <class Body>
auto by_element(DataType type, Body body) {
  if (size_of(type) == 4) return is_floating(type) ? body(float{}) : body(int32_t{});
  return is_floating(type) ? body(double{}) : body(int64_t{});
}

// The first element of line `i`. A line is the elements that differ only along the axis.
size_t line_start(const AxisView& view, size_t i) {
  if (view.inner == 1) return i * view.length;
  return i / view.inner * view.length * view.inner + i % view.inner;
}

// An int64 scratch tensor with the position of each line's maximum or minimum. As in NumPy, a NaN
// is both.
Operand extreme_positions(Planning& p, AxisView view, Reduction extreme, bool takes_last) {
  if (view.length == 0 && view.outer > 0 && view.inner > 0)
    fail(ErrorCode::bad_shape, "the axis is empty");
  const Operand x = with_wide_lines(p, widened_to_32_bits(p, p.input(0)), view, 24);
  const Operand extremes = reduced(p, extreme, x, view);
  const size_t width = size_of(x.type);
  const Operand y = p.scratch(width == 4 ? DataType::int32 : DataType::int64, extremes.shape);
  const auto find = by_element(
      x.type, []<class Element>(Element) { return &kernels::portable::find_targets<Element>; });
  const Address in = x.address;
  const Address targets = extremes.address;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    find(view, takes_last, context.at<void>(in), context.at<void>(targets), context.at<void>(out));
  });
  return converted(p, y, DataType::int64);
}

void infer_arg_extreme(Inference& inference) {
  inference.set_rank(inference.input(0).rank -
                     (inference.attributes().integer("keepdims", 1) != 0 ? 0 : 1));
}

void plan_arg_extreme(Planning& p) {
  const Shape& shape = p.input(0).shape;
  const size_t axis = p.axis(p.attributes().integer("axis"), shape.rank());
  const Operand y = extreme_positions(p, view_around(shape, axis), p.variant<Reduction>(),
                                      p.attributes().integer("select_last_index") != 0);
  const Shape rest = without_axis(shape, axis);
  p.set_output(
      0, y.view(p.attributes().integer("keepdims", 1) != 0 ? with_axis(rest, axis, 1) : rest));
}

void plan_hardmax(Planning& p) {
  const Operand& x = p.input(0);
  const AxisView view = softmax_lines(p);
  if (x.elements() == 0) return p.set_output(0, x);
  const Address positions =
      extreme_positions(p, view, Reduction::max, /*takes_last=*/false).address;
  const Operand y = expanded(p, zero(x.type), x.shape);
  const DataType type = x.type;
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const Wide one{.real = 1};
    for (size_t i = 0; i < view.outer * view.inner; ++i) {
      const size_t at =
          line_start(view, i) + static_cast<size_t>(context.at<int64_t>(positions)[i]) * view.inner;
      store_wide(Domain::real, &one, 1, type, context.at<std::byte>(out) + at * size_of(type));
    }
  });
  p.set_output(0, y);
}

// The result is sorted even where that is not asked for.
struct TopK {
  void (*select)(const kernels::portable::Top&, const void* x, Ranked* items);
  kernels::portable::Top op;
  // Where one is wanted, `indices` starts with the results of ArgMax or ArgMin. The latter takes a
  // NaN, which is not the least here.
  bool skips_nan;
  // The elements that follow the axis in the outputs.
  size_t inner;
  size_t lines;
  // Of an element: 4 or 8 bytes.
  size_t width;
  // The input, with a row for each line.
  Address rows;
  Address scratch, values, indices;

  bool is_nan(const std::byte* row, size_t i) const {
    return width == 4 ? std::isnan(reinterpret_cast<const float*>(row)[i])
                      : std::isnan(reinterpret_cast<const double*>(row)[i]);
  }

  void operator()(const StepContext& context) const {
    context.split(lines, op.length, [&](size_t first, size_t last, size_t thread) {
      auto* const best = context.at<Ranked>(scratch) + thread * op.room();
      auto* const to_values = context.at<std::byte>(values);
      auto* const to_indices = context.at<int64_t>(indices);
      const std::byte* row = context.at<std::byte>(rows) + first * op.length * width;
      for (size_t line = first; line < last; ++line, row += op.length * width) {
        size_t at = line_start({.length = op.wanted, .inner = inner}, line);
        const bool is_found =
            op.wanted == 1 && !(skips_nan && is_nan(row, static_cast<size_t>(to_indices[at])));
        if (!is_found) select(op, row, best);
        for (size_t rank = 0; rank < op.wanted; ++rank, at += inner) {
          if (!is_found) to_indices[at] = best[rank].position;
          const auto position = static_cast<size_t>(to_indices[at]);
          if (width == 4) {
            std::memcpy(to_values + at * 4, row + position * 4, 4);
          } else {
            std::memcpy(to_values + at * 8, row + position * 8, 8);
          }
        }
      }
    });
  }
};

void plan_top_k(Planning& p) {
  const int64_t k = scalar_integer(p, 1, "k");
  const Operand& x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("axis", -1), x.rank());
  const AxisView view = view_around(x.shape, axis);
  if (k < 0 || k > static_cast<int64_t>(view.length)) {
    fail(ErrorCode::bad_shape, "k must be from 0 to {}, but is {}", view.length, k);
  }
  const kernels::portable::Top op{
      .length = view.length,
      .wanted = static_cast<size_t>(k),
      .takes_largest = p.attributes().integer("largest", 1) != 0,
      .is_unsigned = x.type == DataType::uint32 || x.type == DataType::uint64};
  Shape shape = x.shape;
  shape[axis] = op.wanted;
  const Operand rows = widened_to_32_bits(p, moved_axis(p, x, axis, x.rank() - 1));
  const Operand values = p.scratch(rows.type, shape);
  const Reduction extreme = op.takes_largest ? Reduction::max : Reduction::min;
  const Operand indices =
      k == 1 ? extreme_positions(p, view, extreme, /*takes_last=*/false).view(shape)
             : p.scratch(DataType::int64, shape);
  const size_t lines = view.outer * view.inner;
  const Address scratch = ranked_scratch(p, (lines > 1 ? p.threads() : 1) * op.room());
  const auto select = by_element(
      rows.type, []<class Element>(Element) { return &kernels::portable::select_top<Element>; });
  p.step(TopK{.select = select,
              .op = op,
              .skips_nan = !op.takes_largest && is_floating(x.type),
              .inner = view.inner,
              .lines = lines,
              .width = size_of(rows.type),
              .rows = rows.address,
              .scratch = scratch,
              .values = values.address,
              .indices = indices.address});
  p.set_output(0, converted(p, values, x.type));
  p.set_output(1, indices);
}

constexpr const char* arg_attributes = "axis:int keepdims:int select_last_index:int";

constexpr Operator operators[] = {
    {.name = "ArgMax",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::numbers,
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     .plan = plan_arg_extreme,
     .variant = variant_of(Reduction::max)},
    {.name = "ArgMin",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "indices:int64",
     .types = types::numbers,
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     .plan = plan_arg_extreme,
     .variant = variant_of(Reduction::min)},
    {.name = "Hardmax",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "axis:int flatten:int",
     .infer = same_rank,
     .plan = plan_hardmax,
     .traits = Trait::discontinuous},
    {.name = "TopK",
     .inputs = "x:T k:index",
     .outputs = "values:T? indices:int64?",
     .types = types::numbers,
     .attributes = "axis:int largest:int sorted:int",
     .infer = same_rank,
     .plan = plan_top_k},
};

}  // namespace

FOURLANE_FAMILY(ranking_operators, operators)

}  // namespace fourlane
