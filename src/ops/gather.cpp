// Reading by index. Each operator turns its indices into checked positions, and gathers those.
#include "ops/copy.h"

namespace fourlane {
namespace {

class Indices {
 public:
  explicit Indices(const Operand& indices)
      : address_(indices.address), is_long_(indices.type == DataType::int64) {}

  // Reads index `i` into `position`, on an axis of `size`. A negative one counts from the end.
  Fault read(const Memory& m, size_t i, size_t size, size_t& position) const {
    const int64_t index = is_long_ ? m.at<int64_t>(address_)[i] : m.at<int32_t>(address_)[i];
    const auto count = static_cast<int64_t>(size);
    if (index < -count || index >= count) {
      return {ErrorCode::bad_index, "index {} is outside an axis of size {}", index, count};
    }
    position = static_cast<size_t>(index < 0 ? index + count : index);
    return {};
  }

 private:
  Address address_;
  bool is_long_;
};

// Emits the step that turns each of `count` tuples of indices into one position among `sizes`.
// Every `batch` tuples, the positions move on to the next block of that shape.
Address checked_positions(Planning& p, size_t count, size_t batch, const Shape& sizes) {
  const Address positions = p.scratch(DataType::uint32, {count}).address;
  p.step([=, indices = Indices(p.input(1))](const Memory& m) {
    for (size_t i = 0; i < count; ++i) {
      size_t flat = i / batch;
      for (size_t k = 0; k < sizes.rank(); ++k) {
        size_t position = 0;
        const Fault fault = indices.read(m, i * sizes.rank() + k, sizes[k], position);
        if (fault.pattern != nullptr) return fault;
        flat = flat * sizes[k] + position;
      }
      m.at<uint32_t>(positions)[i] = static_cast<uint32_t>(flat);
    }
    return Fault{};
  });
  return positions;
}

void infer_gather(Inference& inference) {
  const int data = inference.input(0).rank;
  const int indices = inference.input(1).rank;
  if (data > 0 && indices >= 0) inference.set_rank(data + indices - 1);
}

void plan_gather(Planning& p) {
  const Operand& x = p.input(0);
  const Operand& indices = p.input(1);
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  Shape shape = x.shape.part(0, axis);
  shape.append(indices.shape);
  shape.append(x.shape.part(axis + 1, x.rank()));
  const size_t count = indices.elements();

  // One known index is a slice, which often needs no step at all.
  if (count == 1 && indices.is_known()) {
    const uintptr_t no_offset = 0;
    size_t position = 0;
    if (Indices(indices).read({p.kernels(), &no_offset}, 0, x.shape[axis], position).pattern ==
        nullptr) {
      Shape slice = x.shape;
      slice[axis] = 1;
      const Strides strides = strides_of(x.shape);
      return p.set_output(0,
                          strided_view(p, x, slice, strides, position * strides[axis]).view(shape));
    }
  }
  const Address positions = checked_positions(p, count, count, {x.shape[axis]});
  p.set_output(0, gathered(p, x, axis, positions, count).view(shape));
}

void plan_gather_nd(Planning& p) {
  const Operand& x = p.input(0);
  const Shape& indices = p.input(1).shape;
  const int64_t given = p.attributes().integer("batch_dims");
  if (given < 0 || given >= static_cast<int64_t>(std::min(x.rank(), indices.rank()))) {
    fail(ErrorCode::bad_shape, "both inputs need more axes than batch_dims, which is {}", given);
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
  const Address positions = checked_positions(p, count, shape.elements(batch_rank, shape.rank()),
                                              x.shape.part(batch_rank, indexed));
  shape.append(x.shape.part(indexed, x.rank()));
  const Operand rows = x.view({x.shape.elements(0, indexed), x.shape.elements(indexed, x.rank())});
  p.set_output(0, gathered(p, rows, 0, positions, count).view(shape));
}

void plan_gather_elements(Planning& p) {
  const Operand& x = p.input(0);
  const Shape& shape = p.input(1).shape;
  const size_t axis = p.axis(p.attributes().integer("axis"), x.rank());
  bool fits = shape.rank() == x.rank();
  for (size_t k = 0; fits && k < x.rank(); ++k) fits = k == axis || shape[k] <= x.shape[k];
  if (!fits) fail(ErrorCode::bad_shape, "the indices must have the data's rank, and fit inside it");

  const size_t count = shape.elements();
  const Address positions = checked_positions(p, count, count, {x.shape[axis]});
  Strides strides = strides_of(x.shape);
  const ptrdiff_t axis_stride = std::exchange(strides[axis], 0);
  const LoopNest nest = make_nest(p, shape, {strides, strides_of(shape)});
  p.step([=](const Memory& m) {
    const Loop& columns = nest.columns();
    for_each_row(nest, [&](const Offsets& at) {
      uint32_t* row = m.at<uint32_t>(positions) + at[1];
      for (size_t i = 0; i < columns.extent; ++i) {
        row[i] = static_cast<uint32_t>(at[0] + i * columns.strides[0] + row[i] * axis_stride);
      }
    });
  });
  p.set_output(0, gathered(p, x.view({x.elements()}), 0, positions, count).view(shape));
}

constexpr Operator operators[] = {
    {"Gather", "TI", "T", types::all, "axis:i", infer_gather, plan_gather},
    {"GatherND", "TI", "T", types::all, "batch_dims:i", nullptr, plan_gather_nd},
    {"GatherElements", "TI", "T", types::all, "axis:i", same_rank, plan_gather_elements},
};

}  // namespace

std::span<const Operator> gather_operators() { return operators; }

}  // namespace fourlane
