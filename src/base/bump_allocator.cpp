#include "base/bump_allocator.h"

namespace fourlane {

std::byte* BumpAllocator::allocate(uint64_t bytes) {
  constexpr size_t chunk_bytes = 8192;
  bytes = (bytes + 15) / 16 * 16;
  if (bytes > chunk_bytes / 4) return chunks_.emplace_back(bytes).data();
  if (bytes > left_ || next_ == nullptr) {
    // A model may have thousands of loops, each with a plan of a few steps.
    const size_t size = chunks_.empty() ? chunk_bytes / 4 : chunk_bytes;
    next_ = chunks_.emplace_back(size).data();
    left_ = size;
  }
  std::byte* const start = next_;
  next_ += bytes;
  left_ -= static_cast<size_t>(bytes);
  return start;
}

}  // namespace fourlane
