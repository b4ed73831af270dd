#include "base/bump_allocator.h"

namespace fourlane {

std::byte* BumpAllocator::allocate(uint64_t bytes) {
  constexpr size_t chunk_bytes = 8192;
  bytes = (bytes + 15) / 16 * 16;
  if (bytes > chunk_bytes / 4) return chunks_.emplace_back(bytes).data();
  if (bytes > left_ || next_ == nullptr) {
    next_ = chunks_.emplace_back(chunk_bytes).data();
    left_ = chunk_bytes;
  }
  std::byte* const start = next_;
  next_ += bytes;
  left_ -= static_cast<size_t>(bytes);
  return start;
}

}  // namespace fourlane
