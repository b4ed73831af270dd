#include "base/buffer.h"

#include <cstring>

#include "base/fail.h"

namespace fourlane {

// Aligned by hand: aligned_alloc() looks for a larger hole than it leaves, so a packed weight
// could not take the place of a raw one of the same size.
Buffer::Buffer(uint64_t size) : size_(static_cast<size_t>(size)) {
  if (size <= SIZE_MAX - alignment) {
    block_.reset(static_cast<std::byte*>(std::malloc(size_ + alignment)));
  }
  if (!block_) fail(ErrorCode::out_of_memory, "could not allocate {} bytes", size);
}

void Buffer::reserve(uint64_t size, bool keep) {
  if (block_ && size <= size_) return;
  if (!keep) block_.reset();
  Buffer larger(size);
  if (block_) std::memcpy(larger.data(), data(), size_);
  *this = std::move(larger);
}

}  // namespace fourlane
