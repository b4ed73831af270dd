// Makes positions from indices or flags, and combines updates at positions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/primitives.h"

namespace fourlane::kernels::portable {

// `count` tuples, each with an index into every one of `sizes`.
struct IndexTuples {
  const std::byte* indices;
  // Whether they are int64, and not int32.
  bool is_long;
  bool negatives_count_from_end;
  size_t count;
  std::span<const size_t> sizes;
};

struct BadIndex {
  int64_t index;
  size_t size;
};

// Writes each tuple's position in a dense tensor of those sizes. Returns false at the first index
// that lies outside its axis, and describes it in `bad`.
bool find_positions(const IndexTuples& tuples, uint32_t* positions, BadIndex& bad);

// positions[i] = positions[i] * factor + first + i * step, modulo 2^32.
void offset_positions(uint32_t* positions, size_t count, uint32_t factor, uint32_t first,
                      uint32_t step);

size_t count_nonzero(const uint8_t* flags, size_t size);
// Writes a row of `count` coordinates for each axis of `shape`, which has at least one. `count` is
// what count_nonzero() gives.
void locate_nonzero(const uint8_t* flags, std::span<const size_t> shape, size_t count,
                    uint64_t* coordinates);

// As scatter_items(), for items that are rows of elements, but combines each element with the old
// one. Integers wrap, and a NaN passes. There is no mean.
using CombiningScatter = void(Reduction reduction, size_t item_size, const std::byte* from,
                              const uint32_t* positions, size_t count, std::byte* to);
template <class Element>
void scatter_combined(Reduction reduction, size_t item_size, const std::byte* from,
                      const uint32_t* positions, size_t count, std::byte* to);

}  // namespace fourlane::kernels::portable
