// Ordering elements of any number type, through keys that compare as unsigned integers.
#pragma once

#include "ops/common/wide.h"

namespace fourlane {

// NaN has this key, above that of infinity.
inline constexpr uint64_t nan_key = UINT64_MAX;

// Equal elements have equal keys, both zeros too.
uint64_t key_of(Domain domain, Wide value);

struct Ranked {
  uint64_t key;
  uint32_t position;
};

// Room for `count` of them, while the node's steps run.
Address ranked_scratch(Planning& p, size_t count);

// The keys of `count` elements that lie `stride` apart, with their bits flipped if `descending`.
void rank_line(DataType type, const std::byte* x, size_t stride, size_t count, bool descending,
               Ranked* to);

// Brings the `wanted` least to the front, in order of key and then of position.
void sort_front(Ranked* items, size_t count, size_t wanted);

}  // namespace fourlane
