#include "ops/common/loop_nest.h"

#include <algorithm>
#include <utility>

namespace fourlane {

Strides strides_of(const Shape& shape) {
  Strides strides{};
  size_t stride = 1;
  for (size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) {
    strides[axis] = static_cast<ptrdiff_t>(stride);
  }
  return strides;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  for (size_t back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const size_t in_a = a[a.rank() - back];
    const size_t in_b = b[b.rank() - back];
    if (in_a != in_b && in_a != 1 && in_b != 1) {
      fail(ErrorCode::bad_shape, "sizes {} and {} cannot be broadcast together", in_a, in_b);
    }
    result[result.rank() - back] = in_a == 1 ? in_b : in_a;
  }
  return result;
}

Strides broadcast_strides(const Shape& shape, const Shape& to) {
  const Strides own = strides_of(shape);
  Strides strides{};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) strides[to.rank() - shape.rank() + axis] = own[axis];
  }
  return strides;
}

void check_broadcasts_to(const Shape& shape, const Shape& to, const char* what) {
  if (broadcast(shape, to) != to) fail(ErrorCode::bad_shape, "{} is larger than the data", what);
}

Shape with_axis(const Shape& shape, size_t axis, size_t size) {
  Shape result = shape.part(0, axis);
  result.push_back(size);
  result.append(shape.part(axis, shape.rank()));
  return result;
}

Shape without_axis(const Shape& shape, size_t axis) {
  Shape result = shape.part(0, axis);
  result.append(shape.part(axis + 1, shape.rank()));
  return result;
}

Operand along_axis(const Operand& list, size_t axis, size_t rank) {
  Shape shape{list.elements()};
  while (axis + shape.rank() < rank) shape.push_back(1);
  return list.view(shape);
}

size_t positive_attribute(const Planning& p, const char* name, int64_t fallback) {
  const int64_t count = p.attributes().integer(name, fallback);
  if (count < 1) fail(ErrorCode::bad_attribute, "{} must be at least 1, but is {}", name, count);
  return checked_size(count);
}

Shape shape_in(Planning& p, size_t i) {
  Shape shape;
  for (const int64_t size : p.integers(i)) shape.push_back(checked_size(size));
  return shape;
}

kernels::AxisView view_around(const Shape& shape, size_t axis) {
  return {shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
}

kernels::AxisView softmax_lines(const Planning& p) {
  const Shape& shape = p.input(0).shape;
  kernels::AxisView view =
      view_around(shape, p.axis(p.attributes().integer("axis", -1), shape.rank()));
  if (p.attributes().integer("flatten") != 0) view.length *= std::exchange(view.inner, 1);
  return view;
}

uint32_t axis_mask(const Planning& p, const Integers& axes, size_t rank) {
  uint32_t mask = 0;
  for (const int64_t axis : axes) {
    const uint32_t bit = 1u << p.axis(axis, rank);
    if ((mask & bit) != 0) fail(ErrorCode::bad_axis, "axes {} name one axis twice", axes);
    mask |= bit;
  }
  return mask;
}

Shape stored_axes(const Planning& p, const Integers& axes, size_t count, size_t rank) {
  axis_mask(p, axes, rank);
  Shape positions;
  for (size_t i = 0; i < (axes.empty() ? count : axes.size()); ++i) {
    positions.push_back(p.axis(axes.empty() ? static_cast<int64_t>(i) : axes[i], rank));
  }
  return positions;
}

LoopNest make_nest(Planning& p, const Shape& shape, std::initializer_list<Strides> operands) {
  // Two loops of one iteration come first, and stay only if the others are fewer than two.
  Loop loops[max_rank + 2];
  loops[0] = loops[1] = {1, {1, 1, 1, 1}};
  size_t end = 2;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], {}};
    bool continues = end > 2;
    for (size_t k = 0; k < operands.size(); ++k) {
      loop.strides[k] = operands.begin()[k][axis];
      continues = continues && loops[end - 1].strides[k] ==
                                   int64_t{loop.strides[k]} * static_cast<int64_t>(loop.extent);
    }
    if (continues) loop.extent *= loops[--end].extent;
    loops[end++] = loop;
  }
  const size_t depth = std::max<size_t>(2, end - 2);
  const LoopNest nest{p.table<Loop>(depth), depth};
  std::copy(loops + end - depth, loops + end, nest.loops);
  return nest;
}

void split_nest(const StepContext& context, const LoopNest& nest, const void* closure,
                NestTask* task) {
  if (context.threads() == 1) return task(closure, nest, {});
  // The outermost loop that is long enough to share out evenly, or else the longest.
  size_t level = 0;
  uint64_t elements = 1;
  for (size_t i = 0; i < nest.depth; ++i) {
    elements *= nest.loops[i].extent;
    if (nest.loops[level].extent < 4 * context.threads() &&
        nest.loops[i].extent > nest.loops[level].extent)
      level = i;
  }
  const Loop& cut = nest.loops[level];
  context.split(cut.extent, elements / cut.extent,
                [&](size_t first, size_t last, size_t /*thread*/) {
                  Loop loops[max_rank];
                  std::copy_n(nest.loops, nest.depth, loops);
                  loops[level].extent = last - first;
                  Offsets start;
                  for (size_t k = 0; k < max_loop_operands; ++k)
                    start[k] = static_cast<ptrdiff_t>(first) * cut.strides[k];
                  task(closure, {loops, nest.depth}, start);
                });
}

bool Odometer::advance() {
  for (size_t level = nest_.depth - 2; level-- > 0;) {
    const Loop& loop = nest_.loops[level];
    const bool wraps = ++position_[level] == loop.extent;
    const ptrdiff_t moves = wraps ? 1 - static_cast<ptrdiff_t>(loop.extent) : 1;
    for (size_t k = 0; k < max_loop_operands; ++k) offsets_[k] += moves * loop.strides[k];
    if (!wraps) return true;
    position_[level] = 0;
  }
  return false;
}

}  // namespace fourlane
