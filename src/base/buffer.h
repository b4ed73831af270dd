#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace fourlane {

// Uninitialized memory that starts on a cache line.
class Buffer {
 public:
  static constexpr size_t alignment = 64;

  Buffer() = default;
  // Throws `outOfMemory`, naming the size.
  explicit Buffer(uint64_t size);

  std::byte* data() const {
    return block_.get() + (0 - reinterpret_cast<uintptr_t>(block_.get())) % alignment;
  }
  size_t size() const { return block_ ? size_ : 0; }

  // Makes room for `size` bytes. The contents are lost if it must move, unless `keep` is set.
  void reserve(uint64_t size, bool keep = false);
  // As reserve(), keeping the contents, and with an eighth to spare if it moves.
  void grow(uint64_t size) {
    if (!block_ || size > size_) reserve(size + size / 8, true);
  }

 private:
  struct Free {
    void operator()(std::byte* block) const { std::free(block); }
  };
  std::unique_ptr<std::byte, Free> block_;
  size_t size_ = 0;
};

}  // namespace fourlane
