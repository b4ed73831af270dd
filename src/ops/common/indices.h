// What reading and writing by index share: indices become checked positions, held as uint32.
#pragma once

#include "ops/common/loop_nest.h"

namespace fourlane {

// The rows of a tensor that some indices name.
struct Rows {
  Address positions;
  size_t count;
  // The elements in each.
  size_t width;
  // Of all of them together.
  Shape shape;
};

// Turns each of `count` tuples of indices into one position among `sizes`. A negative index counts
// from the end. Every `batch` tuples, the positions move on to the next tensor of that shape.
Address checked_positions(Planning& p, const Operand& indices, size_t count, size_t batch,
                          const Shape& sizes);

// Multiplies each position by `factor`, and adds its own place in `shape`, counted by `strides`.
void emit_offsets(Planning& p, Address positions, size_t factor, const Shape& shape,
                  const Strides& strides);

// The rows of input 0 that input 1 names, as in GatherElements and in GatherND.
Rows rows_along_axis(Planning& p);
Rows rows_by_tuples(Planning& p);

// Emits the step that refuses a position that is negative, or not below `size`.
void emit_position_check(Planning& p, const Operand& positions, size_t size);

}  // namespace fourlane
