#include "plan/cache_order.h"

#include <cstring>

namespace fourlane {

void reorder_cache(const Shape& shape, size_t width, const std::byte* from, CacheOrder order,
                   std::byte* to) {
  const size_t heads = shape[0] * shape[1];
  const size_t rows = order == CacheOrder::time_major ? shape[2] : heads;
  const size_t columns = order == CacheOrder::time_major ? heads : shape[2];
  const size_t bytes = shape[3] * width;
  for (size_t i = 0; i < rows * columns && bytes > 0; ++i)
    std::memcpy(to + i * bytes, from + (i % columns * rows + i / columns) * bytes, bytes);
}

}  // namespace fourlane
