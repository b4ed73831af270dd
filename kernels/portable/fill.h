#pragma once

#include <cstddef>

namespace fourlane::kernels::portable {

// Writes `count` copies of an element that is 1, 2, 4 or 8 bytes wide.
void fill(const std::byte* element, size_t width, std::byte* to, size_t count);

}  // namespace fourlane::kernels::portable
