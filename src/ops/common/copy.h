// Steps that move elements. They go by the elements' width, never by their type.
#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

struct Strided {
  Address address;
  Strides strides;
};

// A scalar zero of any type.
Operand zero(DataType type);

// Copies the elements of a region of `shape`.
void emit_copy(Planning& p, DataType type, const Shape& shape, const Strided& from,
               const Strided& to);
// Fills `to` with `from`, whose shape broadcasts to it.
void emit_broadcast(Planning& p, const Operand& from, const Operand& to);

// The rest return a scratch tensor, or a view of `x` where nothing has to move.

// Reads a region of `shape` from `x`, starting at element `first`.
Operand strided_view(Planning& p, const Operand& x, const Shape& shape, const Strides& strides,
                     size_t first = 0);

// As strided_view(), where an earlier step leaves the first element's number at `first`, as a
// size_t. It is always a scratch tensor, and is for the CPU alone.
Operand strided_copy(Planning& p, const Operand& x, const Shape& shape, const Strides& strides,
                     Address first);

inline Operand dense(Planning& p, const View& view) {
  return strided_view(p, view.tensor, view.shape, view.strides);
}

// An empty permutation changes nothing. `x` may be a time-major cache.
View permuted(const Operand& x, const Shape& permutation = {});
// The permutation in an attribute, checked for `rank`. Without it, the axes stay in their order.
Shape order_in(const Planning& p, const char* attribute, size_t rank);

// Axis i of the result is axis permutation[i] of `x`.
Operand transposed(Planning& p, const Operand& x, const Shape& permutation);
// Axis `from` of `x` is axis `to` of the result.
Operand moved_axis(Planning& p, const Operand& x, size_t from, size_t to);
Operand sliced(Planning& p, const Operand& x, size_t axis, size_t first, size_t count);
// The parts agree on their other axes, but for those of length 0, as in onnxruntime. With
// `may_extend`, the first is input 0, and grows in place if Planning::extended() allows.
Operand concatenated(Planning& p, std::span<const Operand> parts, size_t axis,
                     bool may_extend = false);
// Input `i`, one of the `cache_inputs`, and then `fresh` along axis 2. A cache that is kept as
// state grows in place.
Operand appended(Planning& p, size_t i, const View& fresh);
// Always a scratch tensor.
Operand expanded(Planning& p, const Operand& x, const Shape& shape);
// Surrounds `x` with copies of the scalar `fill`.
Operand padded(Planning& p, const Operand& x, const Shape& before, const Shape& after,
               const Operand& fill);
// Picks `count` positions along `axis`. `positions` holds them as uint32, all in range.
Operand gathered(Planning& p, const Operand& x, size_t axis, Address positions, size_t count);

}  // namespace fourlane
