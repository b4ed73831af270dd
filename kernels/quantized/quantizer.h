#pragma once

#include <algorithm>
#include <bit>

#include "kernels/common/math.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr int32_t origin_bits = std::bit_cast<int32_t>(integer_origin);

// Rounds floats that are already divided by their scale, adds the zero point, and stores bytes.
// Signed values are made as unsigned ones, whose top bit is then flipped.
struct Quantizer {
  Floats low, high;
  Floats rounder = math::rounder;
  Ints shift, flip;

  Quantizer(int32_t zero_point, bool is_signed, Clamp bounds)
      : shift(zero_point + (is_signed ? 128 : 0) - origin_bits),
        flip(is_signed ? std::bit_cast<int32_t>(0x80808080) : 0) {
    const auto least = static_cast<float>((is_signed ? -128 : 0) - zero_point);
    low = std::clamp(bounds.low, least, least + 255);
    high = std::clamp(bounds.high, least, least + 255);
  }

  // `a` and `b` are within the bounds.
  void store(uint8_t* to, Floats a, Floats b) const {
    store_narrowed(to, bits(a + rounder) + shift, bits(b + rounder) + shift, flip);
  }
};

}  // namespace fourlane::kernels::FOURLANE_TARGET
