// Noise that is a function of a seed and a position alone, so it needs no state.
#pragma once

#include "data_type.h"

namespace fourlane {

// The SplitMix64 generator's output at position `i` from `seed`.
inline uint64_t draw(uint64_t seed, uint64_t i) {
  uint64_t bits = seed + (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// From 0 up to 1. It has only the digits that `type` holds, so it cannot round to 1.
double uniform(uint64_t bits, DataType type);
double normal(uint64_t bits);

}  // namespace fourlane
