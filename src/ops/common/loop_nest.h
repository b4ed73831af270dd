// Nested loops over tensors with strides, for broadcasting and data movement.
#pragma once

#include <array>

#include "kernels/kernels.h"
#include "plan/planning.h"

namespace fourlane {

Strides strides_of(const Shape& shape);

// The shape that both broadcast to. Throws `badShape` if there is none.
Shape broadcast(const Shape& a, const Shape& b);
// The strides that read `shape` as if it had been broadcast to `to`.
Strides broadcast_strides(const Shape& shape, const Shape& to);
// Throws `badShape` unless `shape` broadcasts to exactly `to`.
void check_broadcasts_to(const Shape& shape, const Shape& to, const char* what);

Shape with_axis(const Shape& shape, size_t axis, size_t size);
Shape without_axis(const Shape& shape, size_t axis);
// `list`, shaped to broadcast along `axis` of a tensor of `rank`.
Operand along_axis(const Operand& list, size_t axis, size_t rank);

// An attribute that counts something, from 1 up.
size_t positive_attribute(const Planning& p, const char* name, int64_t fallback = 0);
// The shape that input `i` holds.
Shape shape_in(Planning& p, size_t i);

kernels::AxisView view_around(const Shape& shape, size_t axis);
// Input 0 around the attribute "axis". With "flatten", a line spans that axis and all later ones,
// as it did before opset 13.
kernels::AxisView softmax_lines(const Planning& p);
// The axes as a mask of stored positions. Throws `badAxis` on a repeat.
uint32_t axis_mask(const Planning& p, const Integers& axes, size_t rank);
// The stored positions of `axes`, in their order, or of the first `count` axes if it is empty.
Shape stored_axes(const Planning& p, const Integers& axes, size_t count, size_t rank);

inline constexpr size_t max_loop_operands = 4;
using Offsets = std::array<ptrdiff_t, max_loop_operands>;

struct Loop {
  size_t extent;
  Offsets strides;
};

// At least two loops, outermost first. The last two are left to a kernel.
struct LoopNest {
  Loop* loops;
  size_t depth;

  Loop& rows() const { return loops[depth - 2]; }
  Loop& columns() const { return loops[depth - 1]; }
};

// Loops over `shape` for several operands, merging axes wherever all of them allow it.
LoopNest make_nest(Planning& p, const Shape& shape, std::initializer_list<Strides> operands);

// Counts through all but the last two loops of a nest, none of which may be empty.
class Odometer {
 public:
  explicit Odometer(const LoopNest& nest) : nest_(nest) {}

  const Offsets& offsets() const { return offsets_; }
  // Returns false after the last position.
  bool advance();

 private:
  LoopNest nest_;
  std::array<size_t, max_rank> position_{};
  Offsets offsets_{};
};

// Calls matrix(offsets) for each position of the outer loops.
template <class Matrix>
void for_each_matrix(const LoopNest& nest, Matrix matrix) {
  Odometer odometer(nest);
  do {
    matrix(odometer.offsets());
  } while (odometer.advance());
}

// Calls row(offsets) for each position of all loops but the last.
template <class Row>
void for_each_row(const LoopNest& nest, Row row) {
  for_each_matrix(nest, [&](Offsets offsets) {
    for (size_t i = 0; i < nest.rows().extent; ++i) {
      row(offsets);
      for (size_t k = 0; k < max_loop_operands; ++k) offsets[k] += nest.rows().strides[k];
    }
  });
}

// Calls part(nest, offsets) for pieces of a nest, on several threads if that pays.
using NestTask = void(const void* closure, const LoopNest& piece, const Offsets& start);
void split_nest(const StepContext& context, const LoopNest& nest, const void* closure,
                NestTask* task);

template <class Part>
void split_nest(const StepContext& context, const LoopNest& nest, const Part& part) {
  split_nest(context, nest, &part,
             [](const void* closure, const LoopNest& piece, const Offsets& start) {
               (*static_cast<const Part*>(closure))(piece, start);
             });
}

// Calls body(Unsigned{}) with the unsigned integer type of `width` bytes.
template <class Body>
void by_width(size_t width, Body body) {
  switch (width) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

}  // namespace fourlane
