#include "ops/common/copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace fourlane {
namespace {

enum Side : uint8_t { source, target };

void copy_elements(const LoopNest& nest, size_t width, const std::byte* from, std::byte* to) {
  const Loop columns = nest.columns();
  const bool contiguous = columns.strides[source] == 1 && columns.strides[target] == 1;
  for_each_row(nest, [&](const Offsets& at) {
    const std::byte* row_from = from + at[source] * static_cast<ptrdiff_t>(width);
    std::byte* row_to = to + at[target] * static_cast<ptrdiff_t>(width);
    if (contiguous) {
      std::memcpy(row_to, row_from, columns.extent * width);
      return;
    }
    by_width(width, [&]<class Element>(Element) {
      const auto* in = reinterpret_cast<const Element*>(row_from);
      auto* out = reinterpret_cast<Element*>(row_to);
      for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(columns.extent); ++i) {
        out[i * columns.strides[target]] = in[i * columns.strides[source]];
      }
    });
  });
}

void gather_rows(const kernels::KernelSet& kernels, const std::byte* from, const uint32_t* picks,
                 size_t count, size_t bytes, std::byte* to) {
  if (std::has_single_bit(bytes) && bytes <= sizeof(uint64_t)) {
    return by_width(bytes, [&]<class Element>(Element) {
      for (size_t i = 0; i < count; ++i)
        std::memcpy(to + i * sizeof(Element), from + picks[i] * sizeof(Element), sizeof(Element));
    });
  }
  const bool holds_floats =
      (bytes | reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to)) %
          sizeof(float) ==
      0;
  for (size_t i = 0; i < count && bytes > 0; ++i, to += bytes) {
    const std::byte* const row = from + picks[i] * bytes;
    if (holds_floats) {
      kernels.copy_matrix(1, bytes / sizeof(float), reinterpret_cast<const float*>(row), 0,
                          reinterpret_cast<float*>(to), 0);
    } else {
      std::memcpy(to, row, bytes);
    }
  }
}

// Where the target runs along the columns and the source along another loop, makes that the rows.
bool arrange_as_transpose(const LoopNest& nest) {
  if (nest.columns().strides[target] != 1 || nest.columns().strides[source] <= 1) return false;
  for (size_t level = 0; level + 1 < nest.depth; ++level) {
    if (nest.loops[level].strides[source] == 1 && nest.loops[level].extent > 1) {
      std::swap(nest.loops[level], nest.rows());
      return true;
    }
  }
  return false;
}

void emit(Planning& p, const descriptor::Copy& copy) {
  if (p.offload(copy)) return;
  const LoopNest nest = make_nest(p, copy.to.shape, {copy.from.strides, copy.to.strides});
  const size_t width = size_of(copy.to.tensor.type);
  const bool transposes = width == sizeof(float) && arrange_as_transpose(nest);
  const bool copies_rows = width == sizeof(float) && nest.columns().strides[source] == 1 &&
                           nest.columns().strides[target] == 1 && nest.rows().strides[source] >= 0;
  const Address from = copy.from.tensor.address;
  const Address to = copy.to.tensor.address;
  p.step({.reads = from, .writes = to}, [=](const StepContext& context) {
    split_nest(context, nest, [&](const LoopNest& piece, const Offsets& start) {
      const Address in = from + start[source] * width;
      const Address out = to + start[target] * width;
      if (!transposes && !copies_rows) {
        return copy_elements(piece, width, context.at<std::byte>(in), context.at<std::byte>(out));
      }
      const Loop& rows = piece.rows();
      const Loop& read = transposes ? piece.columns() : rows;
      const Loop& along = transposes ? rows : piece.columns();
      const auto move = transposes ? context.kernels.transpose_matrix : context.kernels.copy_matrix;
      for_each_matrix(piece, [&](const Offsets& at) {
        move(read.extent, along.extent, context.at(in) + at[source], read.strides[source],
             context.at(out) + at[target], rows.strides[target]);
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
    const auto* picks = context.at<const uint32_t>(positions);
    const auto gather_part = [&](size_t first, size_t last, size_t /*thread*/) {
      while (first < last) {
        const auto* from = context.at<const std::byte>(x) + first / count * view.length * row_bytes;
        auto* to = context.at<std::byte>(y) + first * row_bytes;
        const size_t run = std::min(last - first, count - first % count);
        gather_rows(context.kernels, from, picks + first % count, run, row_bytes, to);
        first += run;
      }
    };
    context.split(view.outer * count, view.inner, gather_part);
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

Operand concatenated(Planning& p, std::span<const Operand> parts, size_t axis) {
  Shape shape = parts[0].shape;
  int64_t total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    shape[axis] = parts[i].shape[axis];
    if (parts[i].shape != shape) {
      fail(ErrorCode::bad_shape,
           "input {} differs from input 0 on an axis other than the one to join", i);
    }
    total += static_cast<int64_t>(shape[axis]);
  }
  if (parts.size() == 1) return parts[0];
  shape[axis] = checked_size(total);
  const Operand y = p.scratch(parts[0].type, shape);
  Strided to{y.address, strides_of(shape)};
  for (const Operand& part : parts) {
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
