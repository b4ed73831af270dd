// x86 with AVX2 and FMA.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t lanes = 8;
inline constexpr size_t accumulators = 12;

struct Floats {
  __m256 v;
  Floats() = default;
  explicit Floats(__m256 native) : v(native) {}
  Floats(float each) : v(_mm256_set1_ps(each)) {}
};

struct Ints {
  __m256i v;
  Ints() = default;
  explicit Ints(__m256i native) : v(native) {}
  Ints(int32_t each) : v(_mm256_set1_epi32(each)) {}
};

struct Mask {
  __m256 v;
};

inline Floats load(const float* from) { return Floats(_mm256_loadu_ps(from)); }
inline void store(float* to, Floats a) { _mm256_storeu_ps(to, a.v); }

inline __m256i memory_mask(size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

inline Floats load_first(const float* from, size_t count) {
  return Floats(_mm256_maskload_ps(from, memory_mask(count)));
}

inline void store_first(float* to, Floats a, size_t count) {
  _mm256_maskstore_ps(to, memory_mask(count), a.v);
}

inline Floats operator+(Floats a, Floats b) { return Floats(_mm256_add_ps(a.v, b.v)); }
inline Floats operator-(Floats a, Floats b) { return Floats(_mm256_sub_ps(a.v, b.v)); }
inline Floats operator*(Floats a, Floats b) { return Floats(_mm256_mul_ps(a.v, b.v)); }
inline Floats operator/(Floats a, Floats b) { return Floats(_mm256_div_ps(a.v, b.v)); }
inline Floats mul_add(Floats a, Floats b, Floats c) {
  return Floats(_mm256_fmadd_ps(a.v, b.v, c.v));
}
// x86 gives the second operand when either is NaN.
inline Floats max(Floats a, Floats b) { return Floats(_mm256_max_ps(b.v, a.v)); }
inline Floats min(Floats a, Floats b) { return Floats(_mm256_min_ps(b.v, a.v)); }
inline Floats abs(Floats a) { return Floats(_mm256_andnot_ps(_mm256_set1_ps(-0.0f), a.v)); }
inline Floats sqrt(Floats a) { return Floats(_mm256_sqrt_ps(a.v)); }
inline Floats floor(Floats a) { return Floats(_mm256_floor_ps(a.v)); }
inline Floats round(Floats a) { return Floats(_mm256_round_ps(a.v, _MM_FROUND_NINT)); }

inline Mask operator<(Floats a, Floats b) { return {_mm256_cmp_ps(a.v, b.v, _CMP_LT_OQ)}; }
inline Mask operator<=(Floats a, Floats b) { return {_mm256_cmp_ps(a.v, b.v, _CMP_LE_OQ)}; }
inline Mask operator==(Floats a, Floats b) { return {_mm256_cmp_ps(a.v, b.v, _CMP_EQ_OQ)}; }
inline Mask operator!=(Floats a, Floats b) { return {_mm256_cmp_ps(a.v, b.v, _CMP_NEQ_UQ)}; }
inline Mask operator&(Mask a, Mask b) { return {_mm256_and_ps(a.v, b.v)}; }
inline Mask operator|(Mask a, Mask b) { return {_mm256_or_ps(a.v, b.v)}; }
inline bool any(Mask a) { return _mm256_movemask_ps(a.v) != 0; }

inline Floats select(Mask mask, Floats yes, Floats no) {
  return Floats(_mm256_blendv_ps(no.v, yes.v, mask.v));
}

template <class Combine>
Floats across_lanes(Floats a, Combine combine) {
  a = combine(a, Floats(_mm256_permute2f128_ps(a.v, a.v, 1)));
  a = combine(a, Floats(_mm256_permute_ps(a.v, _MM_SHUFFLE(1, 0, 3, 2))));
  return combine(a, Floats(_mm256_permute_ps(a.v, _MM_SHUFFLE(2, 3, 0, 1))));
}

template <size_t Lane>
Floats lane_of(Floats a) {
  return Floats(_mm256_permutevar8x32_ps(a.v, _mm256_set1_epi32(Lane)));
}

inline float first_lane(Floats a) { return _mm256_cvtss_f32(a.v); }

inline void transpose(Floats (&rows)[lanes]) {
  __m256 pairs[lanes];
  __m256 quads[lanes];
  for (size_t i = 0; i < lanes; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i].v, rows[i + 1].v);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i].v, rows[i + 1].v);
  }
  for (size_t i = 0; i < lanes; i += 4) {
    for (size_t j = 0; j < 2; ++j) {
      quads[i + 2 * j] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0x44);
      quads[i + 2 * j + 1] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0xee);
    }
  }
  for (size_t i = 0; i < 4; ++i) {
    rows[i].v = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4].v = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

inline Ints bits(Floats a) { return Ints(_mm256_castps_si256(a.v)); }
inline Ints bits(Mask a) { return Ints(_mm256_castps_si256(a.v)); }
inline Floats from_bits(Ints a) { return Floats(_mm256_castsi256_ps(a.v)); }
inline Floats to_floats(Ints a) { return Floats(_mm256_cvtepi32_ps(a.v)); }

inline Ints operator+(Ints a, Ints b) { return Ints(_mm256_add_epi32(a.v, b.v)); }
inline Ints operator-(Ints a, Ints b) { return Ints(_mm256_sub_epi32(a.v, b.v)); }
inline Ints operator&(Ints a, Ints b) { return Ints(_mm256_and_si256(a.v, b.v)); }
inline Ints operator|(Ints a, Ints b) { return Ints(_mm256_or_si256(a.v, b.v)); }
inline Ints operator^(Ints a, Ints b) { return Ints(_mm256_xor_si256(a.v, b.v)); }
inline Ints operator<<(Ints a, int n) { return Ints(_mm256_slli_epi32(a.v, n)); }
inline Ints operator>>(Ints a, int n) { return Ints(_mm256_srai_epi32(a.v, n)); }
inline Ints shift_right_unsigned(Ints a, int n) { return Ints(_mm256_srli_epi32(a.v, n)); }

inline Ints load_widened(const uint16_t* from) {
  return Ints(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

inline Ints load_widened(const uint8_t* from) {
  return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}

inline __m128i low_halves(Ints a) {
  return _mm_packus_epi32(_mm256_castsi256_si128(a.v), _mm256_extracti128_si256(a.v, 1));
}

inline void store_narrowed(uint16_t* to, Ints a) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), low_halves(a));
}

inline void store_narrowed(uint8_t* to, Ints a) {
  const __m128i halves = low_halves(a);
  _mm_storeu_si64(to, _mm_packus_epi16(halves, halves));
}

inline void store_narrowed(uint8_t* to, Ints a, Ints b, Ints flip) {
  const __m128i bytes = _mm_packus_epi16(low_halves(a), low_halves(b));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_xor_si128(bytes, _mm256_castsi256_si128(flip.v)));
}

inline Ints operator*(Ints a, Ints b) { return Ints(_mm256_mullo_epi32(a.v, b.v)); }
inline Ints load_words(const void* from) {
  return Ints(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
}
inline void store_words(void* to, Ints a) { _mm256_storeu_si256(static_cast<__m256i*>(to), a.v); }
inline Ints load_pairs(const int8_t* from) {
  return Ints(_mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}
inline Ints dot_pairs(Ints a, Ints b) { return Ints(_mm256_madd_epi16(a.v, b.v)); }
inline Ints dot_byte_pairs(Ints data, Ints weights) {
  return Ints(_mm256_maddubs_epi16(data.v, weights.v));
}
inline Ints multiply_halves(Ints a, Ints b) { return Ints(_mm256_mullo_epi16(a.v, b.v)); }
inline Ints add_halves(Ints a, Ints b) { return Ints(_mm256_add_epi16(a.v, b.v)); }

constexpr bool may_have(ByteDot dot) { return dot <= ByteDot::unsigned_pairs; }
inline ByteDot host_byte_dot() { return ByteDot::unsigned_pairs; }

}  // namespace fourlane::kernels::FOURLANE_TARGET
