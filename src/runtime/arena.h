#pragma once

#include <cstdint>
#include <vector>

namespace fourlane {

// Hands out offsets in an arena that does not exist yet, and reuses those that come back.
class ArenaLayout {
 public:
  struct Range {
    uint64_t offset, size;
  };

  // The size is rounded up to whole cache lines.
  Range allocate(uint64_t bytes);
  void release(Range range);
  // The bytes that everything allocated so far needs.
  uint64_t size() const { return size_; }

 private:
  std::vector<Range> holes_;  // In order, and never adjacent.
  uint64_t size_ = 0;
};

}  // namespace fourlane
