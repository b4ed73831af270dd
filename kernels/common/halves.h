// The two 16-bit float formats, as bit patterns in the low half of each lane.
#pragma once

#include "kernels/common/math.h"
#include "kernels/primitives.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline Floats from_bfloat16(Ints half) { return from_bits(half << 16); }

inline Ints to_bfloat16(Floats x) {
  const Ints is_odd = shift_right_unsigned(bits(x), 16) & 1;
  return select(is_nan(x), 0x7fc0, shift_right_unsigned(bits(x) + 0x7fff + is_odd, 16));
}

// No step here works on a float32 subnormal, which is slow on many processors.
inline Floats from_float16(Ints half) {
  constexpr int32_t exponent_gap = (127 - 15) << 23;
  const Floats rebiased = from_bits(((half & 0x7fff) << 13) + exponent_gap);
  // A subnormal came out as 2^-15 + x / 2, and infinity as 2^16.
  const Floats finite = select(rebiased < 0x1p-14f, rebiased + rebiased - 0x1p-14f, rebiased);
  const Ints magnitude = select(rebiased < 0x1p16f, bits(finite), bits(rebiased) + exponent_gap);
  return from_bits(magnitude | ((half & 0x8000) << 16));
}

// Widens a row of a panel of half floats: see PackHalvesKernel. The exponent of a float16 comes to
// lie in the low five bits of a float32's, so it is still to be multiplied by float16_panel_scale.
template <Half Format>
struct PanelWidener {
  Ints mask = Format == Half::float16 ? math::float16_bits : math::bfloat16_bits;
  Ints shifter = math::low_half_shifter;

  void operator()(const uint16_t* row, Floats& first, Floats& second) const {
    const Ints words = load_words(row);
    if constexpr (Format == Half::bfloat16) {
      first = from_bits(words << 16);
      second = from_bits(words & mask);
    } else {
      // One instruction on x86, for words << 16 >> 3.
      first = from_bits(dot_pairs(words, shifter) & mask);
      second = from_bits((words >> 3) & mask);
    }
  }
};

inline Ints to_float16(Floats x) {
  const Floats a = min(abs(x), 0x1p16f);
  // In a sum with 2^13 times its own power of two, `a` is rounded to ten bits by the hardware.
  // They are the low bits of the sum, and their leading 1 carries into the exponent.
  const Ints power = bits(max(a, 0x1p-14f)) & 0x7f800000;
  const Ints rounded = bits(a + from_bits(power + (13 << 23))) & 0xfff;
  const Ints magnitude = (power >> 13) - ((127 - 14) << 10) + rounded;
  return select(is_nan(x), 0x7e00, magnitude) | (shift_right_unsigned(bits(x), 16) & 0x8000);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
