// How 8-bit weights are packed. They are signed there, and each lane holds a group of neighbours
// along the depth: two for ByteDot::none, and otherwise four.
// With ByteDot::unsigned_pairs, the products of a pair of weights could saturate if the pair's sum
// is outside +-128. That is rare in trained weights. A vector with such a pair stores half of each
// weight, and the other halves are stored apart as a "spill", which costs its columns one more
// multiplication. So the sums are exact for any weights and any data.
#pragma once

#include "kernels/common/tiling.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline size_t group_of(ByteDot dot) { return dot == ByteDot::none ? 2 : 4; }

struct Spill {
  int8_t weights[4 * lanes];
  uint32_t position;  // Along the depth.
};

// The start of the packed weights. Its parts follow at these offsets, in bytes.
struct QuantizedPanels {
  ByteDot dot;
  size_t depth;  // In whole groups.
  // An int32 for each column.
  size_t column_sums;
  // A uint32 for each vector of columns, and one more: the number of its first spill.
  size_t spill_starts;
  // [panel][group][column][weight]
  size_t weights;
  size_t spills;

  template <class Element>
  const Element* at(size_t offset) const {
    return reinterpret_cast<const Element*>(reinterpret_cast<const std::byte*>(this) + offset);
  }
};

}  // namespace fourlane::kernels::FOURLANE_TARGET
