// WebAssembly SIMD128, with or without the relaxed instructions.
#pragma once

#include <wasm_simd128.h>

#include <cstddef>
#include <cstdint>

#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t lanes = 4;
// On an x86 host the engine has 16 registers and keeps some for itself.
inline constexpr size_t accumulators = 8;

struct Floats {
  v128_t v;
  Floats() = default;
  explicit Floats(v128_t native) : v(native) {}
  Floats(float each) : v(wasm_f32x4_splat(each)) {}
};

struct Ints {
  v128_t v;
  Ints() = default;
  explicit Ints(v128_t native) : v(native) {}
  Ints(int32_t each) : v(wasm_i32x4_splat(each)) {}
};

struct Mask {
  v128_t v;
};

inline Floats load(const float* from) { return Floats(wasm_v128_load(from)); }
inline void store(float* to, Floats a) { wasm_v128_store(to, a.v); }

inline Floats load_first(const float* from, size_t count) {
  if (count == 1) return Floats(wasm_v128_load32_zero(from));
  const v128_t pair = wasm_v128_load64_zero(from);
  return Floats(count == 2 ? pair : wasm_v128_load32_lane(from + 2, pair, 2));
}

inline void store_first(float* to, Floats a, size_t count) {
  wasm_v128_store32_lane(to, a.v, 0);
  if (count > 1) wasm_v128_store32_lane(to + 1, a.v, 1);
  if (count > 2) wasm_v128_store32_lane(to + 2, a.v, 2);
}

inline Floats operator+(Floats a, Floats b) { return Floats(wasm_f32x4_add(a.v, b.v)); }
inline Floats operator-(Floats a, Floats b) { return Floats(wasm_f32x4_sub(a.v, b.v)); }
inline Floats operator*(Floats a, Floats b) { return Floats(wasm_f32x4_mul(a.v, b.v)); }
inline Floats operator/(Floats a, Floats b) { return Floats(wasm_f32x4_div(a.v, b.v)); }
inline Floats max(Floats a, Floats b) { return Floats(wasm_f32x4_pmax(a.v, b.v)); }
inline Floats min(Floats a, Floats b) { return Floats(wasm_f32x4_pmin(a.v, b.v)); }
inline Floats abs(Floats a) { return Floats(wasm_f32x4_abs(a.v)); }
inline Floats sqrt(Floats a) { return Floats(wasm_f32x4_sqrt(a.v)); }
inline Floats floor(Floats a) { return Floats(wasm_f32x4_floor(a.v)); }
inline Floats round(Floats a) { return Floats(wasm_f32x4_nearest(a.v)); }

inline Mask operator<(Floats a, Floats b) { return {wasm_f32x4_lt(a.v, b.v)}; }
inline Mask operator<=(Floats a, Floats b) { return {wasm_f32x4_le(a.v, b.v)}; }
inline Mask operator==(Floats a, Floats b) { return {wasm_f32x4_eq(a.v, b.v)}; }
inline Mask operator!=(Floats a, Floats b) { return {wasm_f32x4_ne(a.v, b.v)}; }
inline Mask operator&(Mask a, Mask b) { return {wasm_v128_and(a.v, b.v)}; }
inline Mask operator|(Mask a, Mask b) { return {wasm_v128_or(a.v, b.v)}; }
inline bool any(Mask a) { return wasm_v128_any_true(a.v); }

#ifdef FOURLANE_TARGET_RELAXED
inline Floats mul_add(Floats a, Floats b, Floats c) {
  return Floats(wasm_f32x4_relaxed_madd(a.v, b.v, c.v));
}
inline Floats select(Mask mask, Floats yes, Floats no) {
  return Floats(wasm_i32x4_relaxed_laneselect(yes.v, no.v, mask.v));
}
#else
inline Floats mul_add(Floats a, Floats b, Floats c) { return a * b + c; }
inline Floats select(Mask mask, Floats yes, Floats no) {
  return Floats(wasm_v128_bitselect(yes.v, no.v, mask.v));
}
#endif

// Folds the lanes with an associative `combine`, and leaves the result in each.
template <class Combine>
Floats across_lanes(Floats a, Combine combine) {
  a = combine(a, Floats(wasm_i32x4_shuffle(a.v, a.v, 2, 3, 0, 1)));
  return combine(a, Floats(wasm_i32x4_shuffle(a.v, a.v, 1, 0, 3, 2)));
}

template <size_t Lane>
Floats lane_of(Floats a) {
  return Floats(wasm_i32x4_shuffle(a.v, a.v, Lane, Lane, Lane, Lane));
}

inline float first_lane(Floats a) { return wasm_f32x4_extract_lane(a.v, 0); }

inline void transpose(Floats (&rows)[lanes]) {
  const v128_t low01 = wasm_i32x4_shuffle(rows[0].v, rows[1].v, 0, 4, 1, 5);
  const v128_t low23 = wasm_i32x4_shuffle(rows[2].v, rows[3].v, 0, 4, 1, 5);
  const v128_t high01 = wasm_i32x4_shuffle(rows[0].v, rows[1].v, 2, 6, 3, 7);
  const v128_t high23 = wasm_i32x4_shuffle(rows[2].v, rows[3].v, 2, 6, 3, 7);
  rows[0].v = wasm_i64x2_shuffle(low01, low23, 0, 2);
  rows[1].v = wasm_i64x2_shuffle(low01, low23, 1, 3);
  rows[2].v = wasm_i64x2_shuffle(high01, high23, 0, 2);
  rows[3].v = wasm_i64x2_shuffle(high01, high23, 1, 3);
}

inline Ints bits(Floats a) { return Ints(a.v); }
inline Ints bits(Mask a) { return Ints(a.v); }
inline Floats from_bits(Ints a) { return Floats(a.v); }
inline Floats to_floats(Ints a) { return Floats(wasm_f32x4_convert_i32x4(a.v)); }

inline Ints operator+(Ints a, Ints b) { return Ints(wasm_i32x4_add(a.v, b.v)); }
inline Ints operator-(Ints a, Ints b) { return Ints(wasm_i32x4_sub(a.v, b.v)); }
inline Ints operator&(Ints a, Ints b) { return Ints(wasm_v128_and(a.v, b.v)); }
inline Ints operator|(Ints a, Ints b) { return Ints(wasm_v128_or(a.v, b.v)); }
inline Ints operator^(Ints a, Ints b) { return Ints(wasm_v128_xor(a.v, b.v)); }
inline Ints operator<<(Ints a, int n) { return Ints(wasm_i32x4_shl(a.v, n)); }
inline Ints operator>>(Ints a, int n) { return Ints(wasm_i32x4_shr(a.v, n)); }
inline Ints shift_right_unsigned(Ints a, int n) { return Ints(wasm_u32x4_shr(a.v, n)); }

inline Ints load_widened(const uint16_t* from) { return Ints(wasm_u32x4_load16x4(from)); }

inline Ints load_widened(const uint8_t* from) {
  const v128_t halves = wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from));
  return Ints(wasm_u32x4_extend_low_u16x8(halves));
}

inline void store_narrowed(uint16_t* to, Ints a) {
  wasm_v128_store64_lane(to, wasm_u16x8_narrow_i32x4(a.v, a.v), 0);
}

inline void store_narrowed(uint8_t* to, Ints a) {
  const v128_t halves = wasm_u16x8_narrow_i32x4(a.v, a.v);
  wasm_v128_store32_lane(to, wasm_u8x16_narrow_i16x8(halves, halves), 0);
}

inline void store_narrowed(uint8_t* to, Ints a, Ints b, Ints flip) {
  const v128_t halves = wasm_i16x8_narrow_i32x4(a.v, b.v);
  wasm_v128_store64_lane(to, wasm_v128_xor(wasm_u8x16_narrow_i16x8(halves, halves), flip.v), 0);
}

inline Ints operator*(Ints a, Ints b) { return Ints(wasm_i32x4_mul(a.v, b.v)); }
inline Ints load_words(const void* from) { return Ints(wasm_v128_load(from)); }
inline void store_words(void* to, Ints a) { wasm_v128_store(to, a.v); }
inline Ints load_pairs(const int8_t* from) { return Ints(wasm_i16x8_load8x8(from)); }
inline Ints dot_pairs(Ints a, Ints b) { return Ints(wasm_i32x4_dot_i16x8(a.v, b.v)); }

#ifdef FOURLANE_TARGET_RELAXED
constexpr bool may_have(ByteDot /*dot*/) { return true; }

inline Ints dot_byte_pairs(Ints data, Ints weights) {
  return Ints(wasm_i16x8_relaxed_dot_i8x16_i7x16(weights.v, data.v));
}

inline Ints multiply_halves(Ints a, Ints b) { return Ints(wasm_i16x8_mul(a.v, b.v)); }
inline Ints add_halves(Ints a, Ints b) { return Ints(wasm_i16x8_add(a.v, b.v)); }

template <ByteDot Dot>
Ints add_byte_quads(Ints sum, Ints data, Ints weights) {
  return Ints(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(weights.v, data.v, sum.v));
}

inline ByteDot host_byte_dot() {
  // Through memory, so that no compiler answers in the host's place.
  const auto each = [](int byte) {
    const volatile auto held = static_cast<int8_t>(byte);
    return Ints(wasm_i8x16_splat(held));
  };
  const auto first = [](Ints a) { return wasm_i32x4_extract_lane(a.v, 0); };
  return classify_byte_dot(
      [&](int a, int b) {
        return first(add_byte_quads<ByteDot::signed_quads>(0, each(a), each(b)));
      },
      [&](int a, int b) { return first(dot_pairs(dot_byte_pairs(each(a), each(b)), 0x10001)); });
}
#else
constexpr bool may_have(ByteDot dot) { return dot == ByteDot::none; }
inline ByteDot host_byte_dot() { return ByteDot::none; }
#endif

}  // namespace fourlane::kernels::FOURLANE_TARGET
