// Noise that is a function of a seed and a position alone, so it needs no state.
#pragma once

#include <cstdint>
#include <limits>

namespace fourlane {

// The SplitMix64 generator's output at position `i` from `seed`.
[[gnu::always_inline]] inline uint64_t draw(uint64_t seed, uint64_t i) {
  uint64_t bits = seed + (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// From 0 up to 1. It has only the digits that `type` holds, so it cannot round to 1.
template <class Real>
[[gnu::always_inline]] inline Real uniform(uint64_t bits) {
  constexpr int digits = std::numeric_limits<Real>::digits;
  constexpr Real unit = Real{1} / static_cast<Real>(uint64_t{1} << digits);
  return static_cast<Real>(static_cast<int64_t>(bits >> (64 - digits))) * unit;
}

// By the Box-Muller transform, with the radius from `bits` and the angle from draw(bits, 0).
double normal(uint64_t bits);

}  // namespace fourlane
