#include "runtime/arena.h"

#include <algorithm>

#include "base/buffer.h"

namespace fourlane {

ArenaLayout::Range ArenaLayout::allocate(uint64_t bytes) {
  bytes = (bytes + Buffer::alignment - 1) / Buffer::alignment * Buffer::alignment;
  if (bytes == 0) return {0, 0};
  auto tightest = holes_.end();
  for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
    if (hole->size >= bytes && (tightest == holes_.end() || hole->size < tightest->size)) {
      tightest = hole;
      if (hole->size == bytes) break;
    }
  }
  if (tightest != holes_.end()) {
    const Range range{tightest->offset, bytes};
    *tightest = {range.offset + bytes, tightest->size - bytes};
    if (tightest->size == 0) holes_.erase(tightest);
    return range;
  }
  Range range{size_, bytes};
  if (!holes_.empty() && holes_.back().offset + holes_.back().size == size_) {
    range.offset = holes_.back().offset;
    holes_.pop_back();
  }
  size_ = range.offset + bytes;
  return range;
}

void ArenaLayout::release(Range range) {
  if (range.size == 0) return;
  auto next = std::partition_point(holes_.begin(), holes_.end(),
                                   [&](const Range& hole) { return hole.offset < range.offset; });
  if (next != holes_.end() && range.offset + range.size == next->offset) {
    range.size += next->size;
    next = holes_.erase(next);
  }
  if (next != holes_.begin() && next[-1].offset + next[-1].size == range.offset) {
    next[-1].size += range.size;
  } else {
    holes_.insert(next, range);
  }
}

}  // namespace fourlane
