#include "ops/common/reduction.h"

#include <limits>

#include "kernels/portable/reduce.h"
#include "ops/common/copy.h"

namespace fourlane {
namespace {

using kernels::AxisView;
using kernels::Reduction;

// Makes sums of `length` terms into means. That of no integers is 0.
void divide(Domain domain, Wide* sums, size_t count, size_t length) {
  if (domain == Domain::real) {
    for (size_t i = 0; i < count; ++i) sums[i].real /= static_cast<double>(length);
    return;
  }
  for (size_t i = 0; i < count && length > 0; ++i) {
    sums[i].bits = domain == Domain::unsigned_integer
                       ? sums[i].bits / length
                       : static_cast<uint64_t>(sums[i].integer() / static_cast<int64_t>(length));
  }
}

// The result for an empty axis.
Wide identity(Reduction reduction, DataType type) {
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  const bool lowest = reduction == Reduction::max;
  const uint64_t neutral = reduction == Reduction::product ? 1 : 0;
  if (is_floating(type)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return {.real = !is_extreme ? static_cast<double>(neutral) : lowest ? -infinity : infinity};
  }
  if (!is_extreme) return {neutral};
  const uint64_t highest = type == DataType::boolean
                               ? 1
                               : UINT64_MAX >> (64 - 8 * size_of(type) + is_signed_integer(type));
  return {!lowest ? highest : is_signed_integer(type) ? ~highest : 0};
}

// The type in which the portable kernel reduces `type`. The sum for a mean wraps only in 64 bits.
DataType working_type(Reduction reduction, DataType type) {
  const size_t width = size_of(type);
  if (reduction == Reduction::mean && width < 8) return DataType::int64;
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  return width == 2 || (width == 1 && !is_extreme) ? DataType::int32 : type;
}

struct Reduce {
  kernels::portable::Reduce op;
  AxisView view;
  DataType type;
  Address in, out;

  void operator()(const StepContext& context) const {
    const size_t size = view.length * view.inner;
    context.split(view.outer, size, [&](size_t first, size_t last, size_t /*thread*/) {
      const AxisView part{last - first, view.length, view.inner};
      const Address x = in + first * size * op.width;
      const Address y = out + first * view.inner * op.width;
      if (type == DataType::float32)
        return context.kernels.reduce(op.reduction, part, context.at(x), context.at(y));
      kernels::portable::reduce(op, part, context.at<std::byte>(x), context.at<std::byte>(y));
      if (op.reduction == Reduction::mean)
        divide(domain_of(type), context.at<Wide>(y), part.outer * part.inner, part.length);
    });
  }
};

}  // namespace

Operand reduced(Planning& p, Reduction reduction, const Operand& x, const AxisView& view) {
  const bool is_float32 = x.type == DataType::float32;
  const DataType type = is_float32 ? x.type : working_type(reduction, x.type);
  const Shape shape{view.outer, view.inner};
  Operand y = p.scratch(x.type, shape);
  if (p.offload(descriptor::Reduce{.reduction = reduction, .axis = view, .x = x, .y = y})) return y;
  if (type != x.type) y = p.scratch(type, shape);
  AxisView lines = view;
  const Operand terms = is_float32 ? with_wide_lines(p, x, lines, 15) : converted(p, x, type);
  p.step(Reduce{.op = {.reduction = reduction,
                       .is_real = is_floating(type),
                       .is_signed = is_signed_integer(type),
                       .width = size_of(type),
                       .identity = identity(reduction, x.type).bits},
                .view = lines,
                .type = type,
                .in = terms.address,
                .out = y.address});
  return converted(p, y, x.type);
}

Operand with_wide_lines(Planning& p, const Operand& x, AxisView& view, size_t short_length) {
  constexpr size_t wide = 16;
  if (view.inner >= wide) return x;
  const Operand cube = x.view({view.outer, view.length, view.inner});
  const size_t lines = view.outer * view.inner;
  if (view.length <= short_length && lines >= wide) {
    view = {1, view.length, lines};
    return moved_axis(p, cube, 1, 0);
  }
  view = {lines, view.length, 1};
  return moved_axis(p, cube, 1, 2);
}

Operand widened_to_32_bits(Planning& p, const Operand& x) {
  return size_of(x.type) < 4 ? converted(p, x, DataType::int32) : x;
}

}  // namespace fourlane
