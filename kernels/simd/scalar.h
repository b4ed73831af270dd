// One lane, in portable C++.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t lanes = 1;
inline constexpr size_t accumulators = 8;

struct Floats {
  float v;
  Floats() = default;
  Floats(float each) : v(each) {}
};

// Unsigned, so that sums wrap as they do in a vector.
struct Ints {
  uint32_t v;
  Ints() = default;
  explicit Ints(uint32_t native) : v(native) {}
  Ints(int32_t each) : v(static_cast<uint32_t>(each)) {}
};

struct Mask {
  bool v;
};

inline Floats load(const float* from) { return *from; }
inline void store(float* to, Floats a) { *to = a.v; }
// No count lies between 0 and one lane, so these two are never reached.
inline Floats load_first(const float* from, size_t /*count*/) { return *from; }
inline void store_first(float* to, Floats a, size_t /*count*/) { *to = a.v; }

inline Floats operator+(Floats a, Floats b) { return a.v + b.v; }
inline Floats operator-(Floats a, Floats b) { return a.v - b.v; }
inline Floats operator*(Floats a, Floats b) { return a.v * b.v; }
inline Floats operator/(Floats a, Floats b) { return a.v / b.v; }
inline Floats mul_add(Floats a, Floats b, Floats c) { return a * b + c; }
inline Floats max(Floats a, Floats b) { return a.v < b.v ? b : a; }
inline Floats min(Floats a, Floats b) { return b.v < a.v ? b : a; }
inline Floats abs(Floats a) { return std::fabs(a.v); }
inline Floats sqrt(Floats a) { return std::sqrt(a.v); }
inline Floats floor(Floats a) { return std::floor(a.v); }
inline Floats round(Floats a) { return std::nearbyint(a.v); }

inline Mask operator<(Floats a, Floats b) { return {a.v < b.v}; }
inline Mask operator<=(Floats a, Floats b) { return {a.v <= b.v}; }
inline Mask operator==(Floats a, Floats b) { return {a.v == b.v}; }
inline Mask operator!=(Floats a, Floats b) { return {a.v != b.v}; }
inline Mask operator&(Mask a, Mask b) { return {a.v && b.v}; }
inline Mask operator|(Mask a, Mask b) { return {a.v || b.v}; }
inline bool any(Mask a) { return a.v; }
inline Floats select(Mask mask, Floats yes, Floats no) { return mask.v ? yes : no; }

template <class Combine>
Floats across_lanes(Floats a, Combine /*combine*/) {
  return a;
}

template <size_t Lane>
Floats lane_of(Floats a) {
  return a;
}

inline float first_lane(Floats a) { return a.v; }
inline void transpose(Floats (& /*rows*/)[lanes]) {}

inline Ints bits(Floats a) { return Ints(std::bit_cast<uint32_t>(a.v)); }
inline Ints bits(Mask a) { return a.v ? -1 : 0; }
inline Floats from_bits(Ints a) { return std::bit_cast<float>(a.v); }
inline Floats to_floats(Ints a) { return static_cast<float>(static_cast<int32_t>(a.v)); }

inline Ints operator+(Ints a, Ints b) { return Ints(a.v + b.v); }
inline Ints operator-(Ints a, Ints b) { return Ints(a.v - b.v); }
inline Ints operator&(Ints a, Ints b) { return Ints(a.v & b.v); }
inline Ints operator|(Ints a, Ints b) { return Ints(a.v | b.v); }
inline Ints operator^(Ints a, Ints b) { return Ints(a.v ^ b.v); }
inline Ints operator<<(Ints a, int n) { return Ints(a.v << n); }
inline Ints operator>>(Ints a, int n) { return static_cast<int32_t>(a.v) >> n; }
inline Ints shift_right_unsigned(Ints a, int n) { return Ints(a.v >> n); }

inline Ints load_widened(const uint16_t* from) { return Ints(uint32_t{*from}); }
inline Ints load_widened(const uint8_t* from) { return Ints(uint32_t{*from}); }
inline void store_narrowed(uint16_t* to, Ints a) { *to = static_cast<uint16_t>(a.v); }
inline void store_narrowed(uint8_t* to, Ints a) { *to = static_cast<uint8_t>(a.v); }

inline void store_narrowed(uint8_t* to, Ints a, Ints b, Ints flip) {
  store_narrowed(to, a ^ flip);
  store_narrowed(to + 1, b ^ flip);
}

inline Ints operator*(Ints a, Ints b) { return Ints(a.v * b.v); }

inline Ints load_words(const void* from) {
  Ints word = 0;
  std::memcpy(&word.v, from, sizeof word.v);
  return word;
}

inline void store_words(void* to, Ints a) { std::memcpy(to, &a.v, sizeof a.v); }

inline Ints pair_of(int32_t low, int32_t high) { return (Ints(low) & 0xffff) | (Ints(high) << 16); }
inline Ints load_pairs(const int8_t* from) { return pair_of(from[0], from[1]); }

inline Ints dot_pairs(Ints a, Ints b) {
  return ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16);
}

// This target acts as any host does, saturation included, so that each is tested everywhere.
constexpr bool may_have(ByteDot /*dot*/) { return true; }
inline ByteDot host_byte_dot() { return ByteDot::none; }

template <class Data>
int32_t dot_two_bytes(uint32_t data, uint32_t weights) {
  return static_cast<Data>(data) * static_cast<int8_t>(weights) +
         static_cast<Data>(data >> 8) * static_cast<int8_t>(weights >> 8);
}

inline Ints dot_byte_pairs(Ints data, Ints weights) {
  const auto saturated = [&](int shift) {
    return std::clamp(dot_two_bytes<uint8_t>(data.v >> shift, weights.v >> shift), -32768, 32767);
  };
  return pair_of(saturated(0), saturated(16));
}

inline Ints multiply_halves(Ints a, Ints b) {
  return ((a * b) & 0xffff) | (((a >> 16) * (b >> 16)) << 16);
}

inline Ints add_halves(Ints a, Ints b) {
  return ((a + b) & 0xffff) | (((a >> 16) + (b >> 16)) << 16);
}

template <ByteDot Dot>
Ints add_byte_quads(Ints sum, Ints data, Ints weights) {
  using Data = std::conditional_t<Dot == ByteDot::signed_quads, int8_t, uint8_t>;
  return sum + dot_two_bytes<Data>(data.v, weights.v) +
         dot_two_bytes<Data>(data.v >> 16, weights.v >> 16);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
