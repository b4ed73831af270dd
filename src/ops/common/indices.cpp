#include "ops/common/indices.h"

#include <algorithm>
#include <utility>

#include "kernels/portable/indexing.h"

namespace fourlane {
namespace {

enum class Negatives : uint8_t { count_from_end, refused };

Address positions_of(Planning& p, const Operand& indices, size_t count, const Shape& sizes,
                     Negatives negatives) {
  const Address in = indices.address;
  const Address positions = p.scratch(DataType::uint32, {count}).address;
  const bool is_long = indices.type == DataType::int64;
  p.step({.reads = in, .writes = positions}, [=](const StepContext& context) {
    kernels::portable::BadIndex bad{};
    if (find_positions({.indices = context.at<std::byte>(in),
                        .is_long = is_long,
                        .negatives_count_from_end = negatives == Negatives::count_from_end,
                        .count = count,
                        .sizes = {sizes.begin(), sizes.rank()}},
                       context.at<uint32_t>(positions), bad)) {
      return Fault{};
    }
    return Fault{ErrorCode::bad_index, "index {} is outside an axis of size {}", bad.index,
                 static_cast<int64_t>(bad.size)};
  });
  return positions;
}

}  // namespace

Address checked_positions(Planning& p, const Operand& indices, size_t count, size_t batch,
                          const Shape& sizes) {
  const Address positions = positions_of(p, indices, count, sizes, Negatives::count_from_end);
  if (batch < count)
    emit_offsets(p, positions, 1, {count / batch, batch},
                 {static_cast<ptrdiff_t>(sizes.elements())});
  return positions;
}

void emit_offsets(Planning& p, Address positions, size_t factor, const Shape& shape,
                  const Strides& strides) {
  if (shape.elements() == 0) return;
  const LoopNest nest = make_nest(p, shape, {strides, strides_of(shape)});
  p.step({.writes = positions}, [=](const StepContext& context) {
    const Loop& columns = nest.columns();
    for_each_row(nest, [&](const Offsets& at) {
      kernels::portable::offset_positions(context.at<uint32_t>(positions) + at[1], columns.extent,
                                          factor, at[0], columns.strides[0]);
    });
  });
}

Rows rows_along_axis(Planning& p) {
  const Operand& x = p.input(0);
  const Shape& shape = p.input(1).shape;
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  bool fits = shape.rank() == x.rank();
  for (size_t k = 0; fits && k < x.rank(); ++k) fits = k == axis || shape[k] <= x.shape[k];
  if (!fits) fail(ErrorCode::bad_shape, "the indices must have the data's rank, and fit inside it");

  const size_t count = shape.elements();
  const Address positions = checked_positions(p, p.input(1), count, count, {x.shape[axis]});
  Strides strides = strides_of(x.shape);
  const ptrdiff_t axis_stride = std::exchange(strides[axis], 0);
  emit_offsets(p, positions, axis_stride, shape, strides);
  return {positions, count, 1, shape};
}

Rows rows_by_tuples(Planning& p) {
  const Operand& x = p.input(0);
  const Shape& indices = p.input(1).shape;
  const int64_t given = p.attributes().integer("batch_dims");
  if (given < 0 || given >= static_cast<int64_t>(std::min(x.rank(), indices.rank()))) {
    fail(ErrorCode::bad_shape, "the data and the indices need more than {} axes", given);
  }
  const auto batch_rank = static_cast<size_t>(given);
  if (indices.part(0, batch_rank) != x.shape.part(0, batch_rank)) {
    fail(ErrorCode::bad_shape, "the first {} axes of both inputs must agree", batch_rank);
  }
  if (indices.back() > x.rank() - batch_rank) {
    fail(ErrorCode::bad_shape, "{} indices are too many for the data's axes", indices.back());
  }
  const size_t indexed = batch_rank + indices.back();
  Shape shape = indices.part(0, indices.rank() - 1);
  const size_t count = shape.elements();
  const Address positions =
      checked_positions(p, p.input(1), count, shape.elements(batch_rank, shape.rank()),
                        x.shape.part(batch_rank, indexed));
  shape.append(x.shape.part(indexed, x.rank()));
  return {positions, count, x.shape.elements(indexed, x.rank()), shape};
}

void emit_position_check(Planning& p, const Operand& positions, size_t size) {
  positions_of(p, positions, positions.elements(), {size}, Negatives::refused);
}

}  // namespace fourlane
