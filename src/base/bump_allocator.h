#pragma once

#include <vector>

#include "buffer.h"

namespace fourlane {

// Many small allocations that are freed together.
class BumpAllocator {
 public:
  // Aligned for any element type.
  std::byte* allocate(uint64_t bytes);

 private:
  std::vector<Buffer> chunks_;
  std::byte* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace fourlane
