// float16 in lanes of 16 bits, which take half the instructions that lanes of 32 do.
#include <initializer_list>

#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

using Halves = Vector<int16_t>;
using Ints = Vector<int32_t>;

constexpr size_t lanes = lanes_of<int16_t>;
constexpr int exponent_gap = 127 - 15;
constexpr int16_t least_normal = 0x400, infinity = 0x7c00;

Halves saturated(Ints low, Ints high) {
#ifndef __wasm_simd128__
  for (Ints* part : {&low, &high})
    *part = *part < INT16_MIN ? splat(INT16_MIN) : *part > INT16_MAX ? splat(INT16_MAX) : *part;
#endif
  return halved(low, high);
}

// The magnitude of a normal float16, rounded with ties to even. Out of range, it carries on.
Ints rounded_magnitude(Ints bits) {
  const Ints rebiased = (bits & INT32_MAX) + (0xfff - (exponent_gap << 23));
  return (rebiased + (bits >> 13 & 1)) >> 13;
}

}  // namespace

size_t widen_ordinary_halves(const uint16_t* from, float* to, size_t count) {
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const Halves half = load<int16_t>(from + i);
    const Halves magnitude = half & INT16_MAX;
    const Halves is_nonzero = magnitude > 0;
    if (any(((magnitude < least_normal) & is_nonzero) | (magnitude >= infinity))) break;
    const Halves high =
        (half ^ magnitude) | ((magnitude >> 3) + (is_nonzero & (exponent_gap << 7)));
    const Halves low = as<int16_t>(as<uint16_t>(half) << 13);
    store(to + i, __builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11));
    store(to + i + lanes / 2, __builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15));
  }
  return i;
}

size_t narrow_ordinary_halves(const float* from, uint16_t* to, size_t count) {
  // Anything less is under half of the least subnormal number.
  constexpr int16_t least_nonzero = -10 * least_normal;
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const Ints low = load<int32_t>(from + i);
    const Ints high = load<int32_t>(from + i + lanes / 2);
    const Halves magnitude = saturated(rounded_magnitude(low), rounded_magnitude(high));
    const Halves is_nonzero = magnitude >= least_nonzero;
    if (any(((magnitude < least_normal) & is_nonzero) | (magnitude > infinity))) break;
    store(to + i, (magnitude & is_nonzero) | (saturated(low, high) & INT16_MIN));
  }
  return i;
}

}  // namespace fourlane::kernels::portable::element_loops
