#include "ops/common/copy.h"

#include <algorithm>

#include "kernels/portable/move.h"

namespace fourlane {
namespace {

enum Side : uint8_t { source, target };

// Whether the last loop is a short run of adjacent elements, best moved as one item.
bool ends_in_short_run(const LoopNest& nest, size_t width) {
  const Loop& run = nest.columns();
  return run.strides[source] == 1 && run.strides[target] == 1 && nest.rows().extent > 1 &&
         run.extent * width < kernels::portable::long_run;
}

// The kernel gets two loops. Beside the columns, it is best served by one along which the source's
// items are adjacent, unless that leaves it too few items for the cost of a call.
void choose_rows(const LoopNest& nest, size_t item_length) {
  constexpr size_t few_items = 32;
  for (size_t level = 0; level + 2 < nest.depth; ++level) {
    if (nest.loops[level].strides[source] == static_cast<ptrdiff_t>(item_length) &&
        nest.columns().strides[source] > 1 && item_length <= few_items)
      std::swap(nest.loops[level], nest.rows());
  }
  for (size_t level = nest.depth - 2; level-- > 0;) {
    if (nest.rows().extent * nest.columns().extent * item_length < few_items &&
        nest.loops[level].extent > nest.rows().extent)
      std::swap(nest.loops[level], nest.rows());
  }
}

// `shift` is null, or holds how many elements further on the source starts.
void emit(Planning& p, const descriptor::Copy& copy, Address shift = {}) {
  if (p.offload(copy)) return;
  LoopNest nest = make_nest(p, copy.to.shape, {copy.from.strides, copy.to.strides});
  const size_t width = size_of(copy.to.tensor.type);
  const bool has_runs = ends_in_short_run(nest, width);
  if (has_runs && nest.depth == 2) {
    Loop* const loops = p.table<Loop>(3);
    loops[0] = {1, {}};
    std::copy_n(nest.loops, 2, loops + 1);
    nest = {loops, 3};
  }
  const size_t depth = has_runs ? nest.depth - 1 : nest.depth;
  choose_rows({nest.loops, depth}, has_runs ? nest.columns().extent : 1);
  const Address from = copy.from.tensor.address;
  const Address to = copy.to.tensor.address;
  p.step({.reads = from, .writes = to}, [=](const StepContext& context) {
    const auto* const skipped = context.at<const size_t>(shift);
    const Address source_start = skipped != nullptr ? from + *skipped * width : from;
    const auto bytes = [=](ptrdiff_t elements) { return static_cast<ptrdiff_t>(elements * width); };
    split_nest(context, nest, [&](const LoopNest& piece, const Offsets& start) {
      const size_t item_size = has_runs ? piece.columns().extent * width : width;
      const LoopNest items{piece.loops, depth};
      const Loop& rows = items.rows();
      const Loop& columns = items.columns();
      for_each_matrix(items, [&](const Offsets& at) {
        kernels::portable::copy_items(
            {.item_size = item_size,
             .rows = rows.extent,
             .columns = columns.extent,
             .from = {context.at<std::byte>(source_start) + bytes(start[source] + at[source]),
                      bytes(rows.strides[source]), bytes(columns.strides[source])},
             .to = {context.at<std::byte>(to) + bytes(start[target] + at[target]),
                    bytes(rows.strides[target]), bytes(columns.strides[target])}});
      });
    });
  });
}

void emit(Planning& p, const descriptor::Gather& gather) {
  if (p.offload(gather)) return;
  const kernels::AxisView view = gather.axis;
  const size_t count = gather.positions.elements();
  const size_t row_bytes = view.inner * size_of(gather.x.type);
  const Address positions = gather.positions.address;
  const Address x = gather.x.address;
  const Address y = gather.y.address;
  p.step([=](const StepContext& context) {
    context.split(view.outer * count, view.inner,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    kernels::portable::gather_items({.item_size = row_bytes,
                                                     .length = view.length,
                                                     .count = count,
                                                     .from = context.at<std::byte>(x),
                                                     .positions = context.at<uint32_t>(positions),
                                                     .to = context.at<std::byte>(y)},
                                                    first, last);
                  });
  });
}

}  // namespace

Operand zero(DataType type) {
  static constexpr uint64_t bits = 0;
  return {type, {}, Address::of(&bits)};
}

void emit_copy(Planning& p, DataType type, const Shape& shape, const Strided& from,
               const Strided& to) {
  if (shape.elements() == 0) return;
  emit(p, descriptor::Copy{.from = {{type, {}, from.address}, shape, from.strides},
                           .to = {{type, {}, to.address}, shape, to.strides}});
}

void emit_broadcast(Planning& p, const Operand& from, const Operand& to) {
  emit_copy(p, to.type, to.shape, {from.address, broadcast_strides(from.shape, to.shape)},
            {to.address, strides_of(to.shape)});
}

Operand strided_view(Planning& p, const Operand& x, const Shape& shape, const Strides& strides,
                     size_t first) {
  if (byte_size(x.type, shape) == 0) return p.scratch(x.type, shape);
  const Strides adjacent = strides_of(shape);
  bool is_dense = true;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    is_dense = is_dense && (shape[axis] == 1 || strides[axis] == adjacent[axis]);
  }
  if (is_dense) return x.view(shape, first);
  const Operand y = p.scratch(x.type, shape);
  emit_copy(p, x.type, shape, {x.address + first * size_of(x.type), strides},
            {y.address, adjacent});
  return y;
}

Operand strided_copy(Planning& p, const Operand& x, const Shape& shape, const Strides& strides,
                     Address first) {
  const Operand y = p.scratch(x.type, shape);
  if (y.elements() > 0)
    emit(p, descriptor::Copy{.from = {x, shape, strides}, .to = permuted(y)}, first);
  return y;
}

View permuted(const Operand& x, const Shape& permutation) {
  const Strides own =
      x.order == CacheOrder::plain ? strides_of(x.shape) : cache_strides(x.shape, x.order);
  View view{x, x.shape, own};
  for (size_t axis = 0; axis < permutation.rank(); ++axis) {
    view.shape[axis] = x.shape[permutation[axis]];
    view.strides[axis] = own[permutation[axis]];
  }
  return view;
}

Shape order_in(const Planning& p, const char* attribute, size_t rank) {
  const Integers& order = p.attributes().integers(attribute);
  if (!order.empty() && order.size() != rank) {
    fail(ErrorCode::bad_shape, "the input must have {} axes, but has {}", order.size(), rank);
  }
  return stored_axes(p, order, rank, rank);
}

Operand transposed(Planning& p, const Operand& x, const Shape& permutation) {
  return dense(p, permuted(x, permutation));
}

Operand moved_axis(Planning& p, const Operand& x, size_t from, size_t to) {
  Shape order;
  for (size_t axis = 0, next = 0; axis < x.rank(); ++axis) {
    if (axis != to && next == from) ++next;
    order.push_back(axis == to ? from : next++);
  }
  return transposed(p, x, order);
}

Operand sliced(Planning& p, const Operand& x, size_t axis, size_t first, size_t count) {
  const Strides strides = strides_of(x.shape);
  Shape shape = x.shape;
  shape[axis] = count;
  return strided_view(p, x, shape, strides, first * strides[axis]);
}

Operand concatenated(Planning& p, std::span<const Operand> parts, size_t axis, bool may_extend) {
  Shape shape = parts[0].shape;
  int64_t total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rank() == shape.rank()) {
      if (parts[i].shape[axis] == 0) continue;
      if (total == 0) shape = parts[i].shape;
    }
    shape[axis] = parts[i].shape[axis];
    if (parts[i].shape != shape) {
      fail(ErrorCode::bad_shape,
           "input {} differs from input 0 on an axis other than the one to join", i);
    }
    total += static_cast<int64_t>(shape[axis]);
  }
  if (parts.size() == 1) return parts[0];
  shape[axis] = checked_size(total);
  Operand y = may_extend && shape.elements(0, axis) == 1 ? p.extended(0, shape) : Operand();
  const Operand* const in_place = y ? parts.data() : nullptr;
  if (!y) y = p.scratch(parts[0].type, shape);
  Strided to{y.address, strides_of(shape)};
  for (const Operand& part : parts) {
    if (&part != in_place)
      emit_copy(p, part.type, part.shape, {part.address, strides_of(part.shape)}, to);
    to.address = to.address + part.shape[axis] * to.strides[axis] * size_of(part.type);
  }
  return y;
}

Operand appended(Planning& p, size_t i, const View& fresh) {
  const Operand& past = p.input(i);
  const bool fits = past.rank() == 4 && fresh.shape.rank() == 4 &&
                    without_axis(past.shape, 2) == without_axis(fresh.shape, 2);
  const Operand cache = fits ? p.lengthened(i, fresh.shape[2]) : Operand();
  if (!cache) return concatenated(p, std::array{dense(p, permuted(past)), dense(p, fresh)}, 2);
  emit_copy(p, cache.type, fresh.shape, {fresh.tensor.address, fresh.strides},
            {cache.address + past.bytes(), permuted(cache).strides});
  return cache;
}

Operand expanded(Planning& p, const Operand& x, const Shape& shape) {
  const Operand y = p.scratch(x.type, shape);
  emit_broadcast(p, x, y);
  return y;
}

Operand padded(Planning& p, const Operand& x, const Shape& before, const Shape& after,
               const Operand& fill) {
  Shape shape = x.shape;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] =
        checked_size(static_cast<int64_t>(uint64_t{shape[axis]} + before[axis] + after[axis]));
  }
  if (shape == x.shape) return x;
  const Operand y = p.scratch(x.type, shape);
  const size_t width = size_of(x.type);
  // Each axis fills its two margins, and narrows what is left to fill.
  Strided inside{y.address, strides_of(shape)};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const size_t step = inside.strides[axis] * width;
    shape[axis] = before[axis];
    emit_copy(p, x.type, shape, {fill.address, {}}, inside);
    inside.address = inside.address + before[axis] * step;
    shape[axis] = after[axis];
    emit_copy(p, x.type, shape, {fill.address, {}},
              {inside.address + x.shape[axis] * step, inside.strides});
    shape[axis] = x.shape[axis];
  }
  emit_copy(p, x.type, shape, {x.address, strides_of(x.shape)}, inside);
  return y;
}

Operand gathered(Planning& p, const Operand& x, size_t axis, Address positions, size_t count) {
  Shape shape = x.shape;
  shape[axis] = count;
  const Operand y = p.scratch(x.type, shape);
  if (y.elements() == 0) return y;
  emit(p, descriptor::Gather{.axis = view_around(x.shape, axis),
                             .x = x,
                             .positions = {DataType::uint32, {count}, positions},
                             .y = y});
  return y;
}

}  // namespace fourlane
