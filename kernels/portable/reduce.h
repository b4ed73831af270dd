// Reductions and running totals along an axis.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/primitives.h"

namespace fourlane::kernels::portable {

// Elements have 4 or 8 bytes, or 1 for a maximum or a minimum. Sums of float32 are KernelSet's.
struct Reduce {
  // A mean is left as the sum. Integers wrap, and a NaN anywhere along the axis gives NaN.
  Reduction reduction;
  bool is_real, is_signed;
  size_t width;
  // The result for an empty axis, in the low bytes.
  uint64_t identity;
};

// y is [outer, inner].
void reduce(const Reduce& op, const AxisView& view, const std::byte* x, std::byte* y);

struct Scan {
  AxisView view;
  bool is_exclusive, is_reversed;
};

// Running sums or products of float, double, uint32_t or uint64_t. Those of float are kept in
// double, so that a long sum does not drift. The output may be the input.
template <class Element, Reduction Kind>
void scan(const Scan& op, const void* input, void* output);

}  // namespace fourlane::kernels::portable
