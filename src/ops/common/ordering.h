// Ordering elements of any number type, through keys that compare as unsigned integers.
#pragma once

#include "kernels/portable/rank.h"
#include "ops/common/wide.h"

namespace fourlane {

// NaN has this key, above that of infinity.
inline constexpr uint64_t nan_key = UINT64_MAX;

// Equal elements have equal keys, both zeros too.
uint64_t key_of(Domain domain, Wide value);

using kernels::portable::Ranked;
using kernels::portable::sort_front;

// Room for `count` of them, while the node's steps run.
Address ranked_scratch(Planning& p, size_t count);

// The keys of `count` elements that lie `stride` apart.
void rank_line(DataType type, const std::byte* x, size_t stride, size_t count, Ranked* to);

}  // namespace fourlane
