#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// Writes `count` copies of an element that is 1, 2, 4 or 8 bytes wide.
void fill(const std::byte* element, size_t width, std::byte* to, size_t count);

// to[i] = start + i * delta, for elements that are 4 or 8 bytes wide. Integers wrap, and floats are
// computed in float64.
void fill_range(uint64_t start, uint64_t delta, size_t width, std::byte* to, size_t count);
void fill_range(double start, double delta, size_t width, std::byte* to, size_t count);

}  // namespace fourlane::kernels::portable
