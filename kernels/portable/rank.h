// Finding the largest elements, and sorting. An Element is float, double, int32_t or int64_t.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/primitives.h"

namespace fourlane::kernels::portable {

// Finds the first or last place along the axis that holds NaN or the line's target. Each line must
// have one, and `inner` must be 1 or at least 4. `targets` and `positions` are [outer, inner], the
// latter in integers as wide as Element.
template <class Element>
void find_targets(const AxisView& view, bool takes_last, const void* x, const void* targets,
                  void* positions);

struct Ranked {
  uint64_t key;
  uint32_t position;
};

// Brings the `wanted` least to the front, in order of key and then of position. No two may be equal
// in both.
void sort_front(Ranked* items, size_t count, size_t wanted);

// The `wanted` largest or least of a row. NaN is above infinity, and of equal elements the first
// wins.
struct Top {
  size_t length, wanted;
  bool takes_largest;
  // Whether an integer Element holds the bits of an unsigned one.
  bool is_unsigned;

  // Whether each candidate goes straight to its place. A short row is sorted faster as a whole.
  bool keeps_order() const { return wanted <= 32 && length > 16; }
  // How many candidates can be held at a time.
  size_t room() const { return 1 + (keeps_order() ? wanted : std::min(3 * wanted + 16, length)); }
};

// Leaves their positions, the best first, at the front of `items`, which has op.room(). At least
// one must be wanted.
template <class Element>
void select_top(const Top& op, const void* row, Ranked* items);

}  // namespace fourlane::kernels::portable
