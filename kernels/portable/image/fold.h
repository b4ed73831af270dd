// Adds windows back into the row of an image that they were cut from, as Col2Im does.
#pragma once

#include <cstddef>
#include <span>

namespace fourlane::kernels::portable {

// The windows in which one tap falls inside the row, and not in its padding.
struct TapRun {
  size_t first_element;  // Among the windows' elements.
  size_t first_pixel;
  size_t count;
};

// Adds each run of `windows` to pixels that lie `stride` apart. Element is float, double, an
// unsigned integer, which wraps, or bool, whose sum is Or.
template <class Element>
void fold_row(std::span<const TapRun> runs, size_t stride, const std::byte* windows,
              std::byte* row);
using FoldRow = void(std::span<const TapRun>, size_t, const std::byte*, std::byte*);

}  // namespace fourlane::kernels::portable
