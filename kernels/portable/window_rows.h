// Loops along the rows of a planar image, for sliding windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/portable/move.h"

namespace fourlane::kernels::portable {

// As copy_items(), for floats, and quicker where it takes every second one of a row.
void copy_window_rows(const MatrixCopy& copy);

// One tap of `count` neighbouring windows. Its elements are `stride` apart, and their indices are
// `index_step` apart, from `first_index`.
struct IndexedRun {
  size_t count, stride;
  size_t first_index, index_step;
};

// As wide as a Real, so that both fill the same lanes.
template <class Real>
using IndexOf = std::conditional_t<sizeof(Real) == sizeof(int32_t), int32_t, int64_t>;

// An element of x replaces its window's peak if it is larger, if it is the first NaN, or if the
// peak's index is still negative. For float and double.
template <class Real>
void keep_maxima(IndexedRun run, const Real* x, Real* peaks, IndexOf<Real>* indices);

}  // namespace fourlane::kernels::portable
