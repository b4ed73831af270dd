#pragma once

#include <bit>
#include <cstdint>

namespace fourlane {

// For single numbers in a file. Whole tensors go through the kernels.
inline float from_float16(uint32_t bits) {
  constexpr uint32_t exponent = 0x7c00;
  const uint32_t wide = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
  return std::bit_cast<float>((bits & exponent) == exponent ? wide | 0x7f800000 : wide) * 0x1p112f;
}

}  // namespace fourlane
