// A descriptor's operands as lists of float64, whatever their types.
#pragma once

#include <map>
#include <vector>

#include "plan/descriptors.h"

namespace fourlane::test {

using Doubles = std::vector<double>;

// The first element of each of a descriptor's operands that has any.
using Places = std::map<const Operand*, std::byte*>;

// Where element `i` of `shape` lies in a view. The two are aligned at their last axes, and the view
// repeats along an axis of size 1.
ptrdiff_t offset_in(const Shape& own, const Strides& strides, const Shape& shape, size_t i);
// The same, for a dense tensor.
size_t index_in(const Shape& own, const Shape& shape, size_t i);

// Cuts `value` towards 0, and saturates it, if `type` is one of integers. NaN then becomes 0.
double saturated(double value, DataType type);

class PlainOperands {
 public:
  explicit PlainOperands(const Places& places) : places_(places) {}

  template <class Element>
  Element* at(const Operand& operand) const {
    return reinterpret_cast<Element*>(places_.at(&operand));
  }

  // Empty for an operand that is left out.
  Doubles load(const Operand& x) const;
  Doubles load(const View& view) const;
  // Zeros for an operand that is left out.
  Doubles broadcast(const Operand& x, const Shape& shape) const;

  // Integers wrap.
  void store(const Doubles& values, const Operand& y) const;
  void store(const Doubles& values, const View& y) const;

 private:
  const Places& places_;
};

}  // namespace fourlane::test
