// The driver of the element loops. It walks a result in strips that stay in the cache. An operand
// that broadcasts, has another type than the loop, or ends within a block goes through a buffer.
#pragma once

#include "kernels/portable/element_loops/element_loops.h"
#include "ops/common/loop_nest.h"

namespace fourlane {

namespace element_loops = kernels::portable::element_loops;
using element_loops::ElementLoop;

// What the loops call a type that is no half float.
inline element_loops::Type loop_type(DataType type) {
  return static_cast<element_loops::Type>(type == DataType::boolean ? DataType::uint8 : type);
}

struct Mapping {
  // Without one, the result is the first operand, cast to its type. That may not be bool.
  ElementLoop* loop = nullptr;
  // If they are given: the type that the operands are cast to, and the type of the loop's result,
  // which is then cast to that of `y`. Neither cast may be to bool.
  DataType takes = DataType::unknown;
  DataType gives = DataType::unknown;
  // How many simple passes an element costs, roughly.
  uint8_t cost = 1;
};

// A mapping that works in `type`, whatever the types of the tensors.
inline Mapping computed_in(DataType type, ElementLoop* loop) { return {loop, type, type, 8}; }

// Emits y = loop(a, b, c) for the CPU. The operands broadcast to `y`, which may lie in any of them
// that has its size and width.
void emit_map(Planning& p, const Mapping& mapping, const Operand& y, const Operand& a,
              const Operand& b = {}, const Operand& c = {});

}  // namespace fourlane
