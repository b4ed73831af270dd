// x86 with SSE4.1.
#pragma once

#include <smmintrin.h>

#include <cstddef>
#include <cstdint>

#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t lanes = 4;
inline constexpr size_t accumulators = 8;

struct Floats {
  __m128 v;
  Floats() = default;
  explicit Floats(__m128 native) : v(native) {}
  Floats(float each) : v(_mm_set1_ps(each)) {}
};

struct Ints {
  __m128i v;
  Ints() = default;
  explicit Ints(__m128i native) : v(native) {}
  Ints(int32_t each) : v(_mm_set1_epi32(each)) {}
};

struct Mask {
  __m128 v;
};

inline Floats load(const float* from) { return Floats(_mm_loadu_ps(from)); }
inline void store(float* to, Floats a) { _mm_storeu_ps(to, a.v); }

inline Floats load_first(const float* from, size_t count) {
  return Floats(_mm_setr_ps(from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0));
}

inline void store_first(float* to, Floats a, size_t count) {
  _mm_store_ss(to, a.v);
  if (count > 1) _mm_store_ss(to + 1, _mm_movehdup_ps(a.v));
  if (count > 2) _mm_store_ss(to + 2, _mm_movehl_ps(a.v, a.v));
}

inline Floats operator+(Floats a, Floats b) { return Floats(_mm_add_ps(a.v, b.v)); }
inline Floats operator-(Floats a, Floats b) { return Floats(_mm_sub_ps(a.v, b.v)); }
inline Floats operator*(Floats a, Floats b) { return Floats(_mm_mul_ps(a.v, b.v)); }
inline Floats operator/(Floats a, Floats b) { return Floats(_mm_div_ps(a.v, b.v)); }
inline Floats mul_add(Floats a, Floats b, Floats c) { return a * b + c; }
// x86 gives the second operand when either is NaN.
inline Floats max(Floats a, Floats b) { return Floats(_mm_max_ps(b.v, a.v)); }
inline Floats min(Floats a, Floats b) { return Floats(_mm_min_ps(b.v, a.v)); }
inline Floats abs(Floats a) { return Floats(_mm_andnot_ps(_mm_set1_ps(-0.0f), a.v)); }
inline Floats sqrt(Floats a) { return Floats(_mm_sqrt_ps(a.v)); }
inline Floats floor(Floats a) { return Floats(_mm_floor_ps(a.v)); }
inline Floats round(Floats a) { return Floats(_mm_round_ps(a.v, _MM_FROUND_NINT)); }

inline Mask operator<(Floats a, Floats b) { return {_mm_cmplt_ps(a.v, b.v)}; }
inline Mask operator<=(Floats a, Floats b) { return {_mm_cmple_ps(a.v, b.v)}; }
inline Mask operator==(Floats a, Floats b) { return {_mm_cmpeq_ps(a.v, b.v)}; }
inline Mask operator!=(Floats a, Floats b) { return {_mm_cmpneq_ps(a.v, b.v)}; }
inline Mask operator&(Mask a, Mask b) { return {_mm_and_ps(a.v, b.v)}; }
inline Mask operator|(Mask a, Mask b) { return {_mm_or_ps(a.v, b.v)}; }
inline bool any(Mask a) { return _mm_movemask_ps(a.v) != 0; }

inline Floats select(Mask mask, Floats yes, Floats no) {
  return Floats(_mm_blendv_ps(no.v, yes.v, mask.v));
}

template <class Combine>
Floats across_lanes(Floats a, Combine combine) {
  a = combine(a, Floats(_mm_shuffle_ps(a.v, a.v, _MM_SHUFFLE(1, 0, 3, 2))));
  return combine(a, Floats(_mm_shuffle_ps(a.v, a.v, _MM_SHUFFLE(2, 3, 0, 1))));
}

template <size_t Lane>
Floats lane_of(Floats a) {
  return Floats(_mm_shuffle_ps(a.v, a.v, Lane * 0x55));
}

inline float first_lane(Floats a) { return _mm_cvtss_f32(a.v); }

inline void transpose(Floats (&rows)[lanes]) {
  _MM_TRANSPOSE4_PS(rows[0].v, rows[1].v, rows[2].v, rows[3].v);
}

inline Ints bits(Floats a) { return Ints(_mm_castps_si128(a.v)); }
inline Ints bits(Mask a) { return Ints(_mm_castps_si128(a.v)); }
inline Floats from_bits(Ints a) { return Floats(_mm_castsi128_ps(a.v)); }
inline Floats to_floats(Ints a) { return Floats(_mm_cvtepi32_ps(a.v)); }

inline Ints operator+(Ints a, Ints b) { return Ints(_mm_add_epi32(a.v, b.v)); }
inline Ints operator-(Ints a, Ints b) { return Ints(_mm_sub_epi32(a.v, b.v)); }
inline Ints operator&(Ints a, Ints b) { return Ints(_mm_and_si128(a.v, b.v)); }
inline Ints operator|(Ints a, Ints b) { return Ints(_mm_or_si128(a.v, b.v)); }
inline Ints operator^(Ints a, Ints b) { return Ints(_mm_xor_si128(a.v, b.v)); }
inline Ints operator<<(Ints a, int n) { return Ints(_mm_slli_epi32(a.v, n)); }
inline Ints operator>>(Ints a, int n) { return Ints(_mm_srai_epi32(a.v, n)); }
inline Ints shift_right_unsigned(Ints a, int n) { return Ints(_mm_srli_epi32(a.v, n)); }

inline Ints load_widened(const uint16_t* from) {
  return Ints(_mm_cvtepu16_epi32(_mm_loadu_si64(from)));
}

inline Ints load_widened(const uint8_t* from) {
  return Ints(_mm_cvtepu8_epi32(_mm_loadu_si32(from)));
}

inline void store_narrowed(uint16_t* to, Ints a) {
  _mm_storeu_si64(to, _mm_packus_epi32(a.v, a.v));
}

inline void store_narrowed(uint8_t* to, Ints a) {
  const __m128i halves = _mm_packus_epi32(a.v, a.v);
  _mm_storeu_si32(to, _mm_packus_epi16(halves, halves));
}

inline void store_narrowed(uint8_t* to, Ints a, Ints b, Ints flip) {
  const __m128i halves = _mm_packs_epi32(a.v, b.v);
  _mm_storeu_si64(to, _mm_xor_si128(_mm_packus_epi16(halves, halves), flip.v));
}

inline Ints operator*(Ints a, Ints b) { return Ints(_mm_mullo_epi32(a.v, b.v)); }
inline Ints load_words(const void* from) {
  return Ints(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}
inline void store_words(void* to, Ints a) { _mm_storeu_si128(static_cast<__m128i*>(to), a.v); }
inline Ints load_pairs(const int8_t* from) { return Ints(_mm_cvtepi8_epi16(_mm_loadu_si64(from))); }
inline Ints dot_pairs(Ints a, Ints b) { return Ints(_mm_madd_epi16(a.v, b.v)); }
inline Ints dot_byte_pairs(Ints data, Ints weights) {
  return Ints(_mm_maddubs_epi16(data.v, weights.v));
}
inline Ints multiply_halves(Ints a, Ints b) { return Ints(_mm_mullo_epi16(a.v, b.v)); }
inline Ints add_halves(Ints a, Ints b) { return Ints(_mm_add_epi16(a.v, b.v)); }

constexpr bool may_have(ByteDot dot) { return dot <= ByteDot::unsigned_pairs; }
inline ByteDot host_byte_dot() { return ByteDot::unsigned_pairs; }

}  // namespace fourlane::kernels::FOURLANE_TARGET
