// A key-value cache is [batch, heads, length, depth]. While it is kept as state between runs it is
// time-major, [length, batch, heads, depth], so that it grows at its end and nothing moves.
#pragma once

#include "base/shape.h"

namespace fourlane {

enum class CacheOrder : uint8_t { plain, time_major };

// Copies a cache that is stored in the other order. `width` is that of an element.
void reorder_cache(const Shape& shape, size_t width, const std::byte* from, CacheOrder order,
                   std::byte* to);

}  // namespace fourlane
