// Pools the pixels of one bin of a region, each with the weight of its row times that of its
// column.
#pragma once

#include <cstddef>
#include <span>

namespace fourlane::kernels::portable {

struct BinTap {
  size_t offset;  // In elements, of a row in the image or of a column in a row.
  double weight;
};

struct Bin {
  std::span<const BinTap> rows, columns;
  size_t channels, channel_stride;
};

// Writes the sum of the weighted pixels for each channel, or their maximum, which NaN wins. No
// weight may be 0. The pool starts from `initial`.
template <class Real, bool TakesMax>
void pool_bin(const Bin& bin, double initial, const std::byte* image, std::byte* y);
using PoolBin = void(const Bin&, double, const std::byte*, std::byte*);

}  // namespace fourlane::kernels::portable
