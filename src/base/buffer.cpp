#include "base/buffer.h"

#include <cstring>

#ifdef __EMSCRIPTEN__
#include <malloc.h>
#endif

#include "base/fail.h"

namespace fourlane {
namespace {

void* allocate(size_t size) {
  void* const block = std::malloc(size);
#ifdef __EMSCRIPTEN__
  // Once growth has failed, dlmalloc grows by a block's whole size, though the free end of its heap
  // could be part of the block. So that end is lengthened by just what it lacks.
  constexpr size_t margin = 256;
  const size_t free_end = block == nullptr ? mallinfo().keepcost : 0;
  if (free_end > margin && free_end < size) {
    void* volatile const end = std::malloc(free_end - margin);
    void* volatile const rest = std::malloc(size - free_end + 2 * margin);
    std::free(rest);
    std::free(end);
    return std::malloc(size);
  }
#endif
  return block;
}

}  // namespace

// Aligned by hand: aligned_alloc() looks for a larger hole than it leaves, so a packed weight
// could not take the place of a raw one of the same size.
Buffer::Buffer(uint64_t size) : size_(static_cast<size_t>(size)) {
  if (size <= SIZE_MAX - alignment) {
    block_.reset(static_cast<std::byte*>(allocate(size_ + alignment)));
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
