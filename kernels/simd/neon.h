// 64-bit Arm.
#pragma once

#include <arm_neon.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/simd/byte_dot.h"

namespace fourlane::kernels::FOURLANE_TARGET {

inline constexpr size_t lanes = 4;
inline constexpr size_t accumulators = 12;

struct Floats {
  float32x4_t v;
  Floats() = default;
  explicit Floats(float32x4_t native) : v(native) {}
  Floats(float each) : v(vdupq_n_f32(each)) {}
};

struct Ints {
  int32x4_t v;
  Ints() = default;
  explicit Ints(int32x4_t native) : v(native) {}
  explicit Ints(uint32x4_t native) : v(vreinterpretq_s32_u32(native)) {}
  Ints(int32_t each) : v(vdupq_n_s32(each)) {}
};

struct Mask {
  uint32x4_t v;
};

inline Floats load(const float* from) { return Floats(vld1q_f32(from)); }
inline void store(float* to, Floats a) { vst1q_f32(to, a.v); }

inline Floats load_first(const float* from, size_t count) {
  float32x4_t a = vld1q_lane_f32(from, vdupq_n_f32(0), 0);
  if (count > 1) a = vld1q_lane_f32(from + 1, a, 1);
  if (count > 2) a = vld1q_lane_f32(from + 2, a, 2);
  return Floats(a);
}

inline void store_first(float* to, Floats a, size_t count) {
  vst1q_lane_f32(to, a.v, 0);
  if (count > 1) vst1q_lane_f32(to + 1, a.v, 1);
  if (count > 2) vst1q_lane_f32(to + 2, a.v, 2);
}

inline Floats operator+(Floats a, Floats b) { return Floats(vaddq_f32(a.v, b.v)); }
inline Floats operator-(Floats a, Floats b) { return Floats(vsubq_f32(a.v, b.v)); }
inline Floats operator*(Floats a, Floats b) { return Floats(vmulq_f32(a.v, b.v)); }
inline Floats operator/(Floats a, Floats b) { return Floats(vdivq_f32(a.v, b.v)); }
inline Floats mul_add(Floats a, Floats b, Floats c) { return Floats(vfmaq_f32(c.v, a.v, b.v)); }
inline Floats max(Floats a, Floats b) { return Floats(vmaxq_f32(a.v, b.v)); }
inline Floats min(Floats a, Floats b) { return Floats(vminq_f32(a.v, b.v)); }
inline Floats abs(Floats a) { return Floats(vabsq_f32(a.v)); }
inline Floats sqrt(Floats a) { return Floats(vsqrtq_f32(a.v)); }
inline Floats floor(Floats a) { return Floats(vrndmq_f32(a.v)); }
inline Floats round(Floats a) { return Floats(vrndnq_f32(a.v)); }

inline Mask operator<(Floats a, Floats b) { return {vcltq_f32(a.v, b.v)}; }
inline Mask operator<=(Floats a, Floats b) { return {vcleq_f32(a.v, b.v)}; }
inline Mask operator==(Floats a, Floats b) { return {vceqq_f32(a.v, b.v)}; }
inline Mask operator!=(Floats a, Floats b) { return {vmvnq_u32(vceqq_f32(a.v, b.v))}; }
inline Mask operator&(Mask a, Mask b) { return {vandq_u32(a.v, b.v)}; }
inline Mask operator|(Mask a, Mask b) { return {vorrq_u32(a.v, b.v)}; }
inline bool any(Mask a) { return vmaxvq_u32(a.v) != 0; }

inline Floats select(Mask mask, Floats yes, Floats no) {
  return Floats(vbslq_f32(mask.v, yes.v, no.v));
}

template <class Combine>
Floats across_lanes(Floats a, Combine combine) {
  a = combine(a, Floats(vextq_f32(a.v, a.v, 2)));
  return combine(a, Floats(vrev64q_f32(a.v)));
}

template <size_t Lane>
Floats lane_of(Floats a) {
  return Floats(vdupq_laneq_f32(a.v, Lane));
}

inline float first_lane(Floats a) { return vgetq_lane_f32(a.v, 0); }

inline void transpose(Floats (&rows)[lanes]) {
  const float32x4x2_t even = vzipq_f32(rows[0].v, rows[2].v);
  const float32x4x2_t odd = vzipq_f32(rows[1].v, rows[3].v);
  rows[0].v = vzip1q_f32(even.val[0], odd.val[0]);
  rows[1].v = vzip2q_f32(even.val[0], odd.val[0]);
  rows[2].v = vzip1q_f32(even.val[1], odd.val[1]);
  rows[3].v = vzip2q_f32(even.val[1], odd.val[1]);
}

inline Ints bits(Floats a) { return Ints(vreinterpretq_s32_f32(a.v)); }
inline Ints bits(Mask a) { return Ints(a.v); }
inline Floats from_bits(Ints a) { return Floats(vreinterpretq_f32_s32(a.v)); }
inline Floats to_floats(Ints a) { return Floats(vcvtq_f32_s32(a.v)); }

inline Ints operator+(Ints a, Ints b) { return Ints(vaddq_s32(a.v, b.v)); }
inline Ints operator-(Ints a, Ints b) { return Ints(vsubq_s32(a.v, b.v)); }
inline Ints operator&(Ints a, Ints b) { return Ints(vandq_s32(a.v, b.v)); }
inline Ints operator|(Ints a, Ints b) { return Ints(vorrq_s32(a.v, b.v)); }
inline Ints operator^(Ints a, Ints b) { return Ints(veorq_s32(a.v, b.v)); }
inline Ints operator<<(Ints a, int n) { return Ints(vshlq_s32(a.v, vdupq_n_s32(n))); }
inline Ints operator>>(Ints a, int n) { return Ints(vshlq_s32(a.v, vdupq_n_s32(-n))); }

inline Ints shift_right_unsigned(Ints a, int n) {
  return Ints(vshlq_u32(vreinterpretq_u32_s32(a.v), vdupq_n_s32(-n)));
}

inline Ints load_widened(const uint16_t* from) { return Ints(vmovl_u16(vld1_u16(from))); }

inline Ints load_widened(const uint8_t* from) {
  uint32_t four = 0;
  std::memcpy(&four, from, sizeof four);
  return Ints(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))));
}

inline void store_narrowed(uint16_t* to, Ints a) { vst1_u16(to, vqmovun_s32(a.v)); }

inline void store_narrowed(uint8_t* to, Ints a) {
  const uint16x4_t halves = vqmovun_s32(a.v);
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
  const uint32_t four = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
  std::memcpy(to, &four, sizeof four);
}

inline void store_narrowed(uint8_t* to, Ints a, Ints b, Ints flip) {
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(vqmovun_s32(a.v), vqmovun_s32(b.v)));
  vst1_u8(to, veor_u8(bytes, vget_low_u8(vreinterpretq_u8_s32(flip.v))));
}

inline Ints operator*(Ints a, Ints b) { return Ints(vmulq_s32(a.v, b.v)); }
inline Ints load_words(const void* from) {
  return Ints(vreinterpretq_s32_u8(vld1q_u8(static_cast<const uint8_t*>(from))));
}
inline void store_words(void* to, Ints a) {
  vst1q_u8(static_cast<uint8_t*>(to), vreinterpretq_u8_s32(a.v));
}
inline Ints load_pairs(const int8_t* from) {
  return Ints(vreinterpretq_s32_s16(vmovl_s8(vld1_s8(from))));
}

inline Ints dot_pairs(Ints a, Ints b) {
  const int16x8_t x = vreinterpretq_s16_s32(a.v);
  const int16x8_t y = vreinterpretq_s16_s32(b.v);
  return Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

constexpr bool may_have(ByteDot dot) {
  return dot == ByteDot::none || dot == ByteDot::signed_quads;
}

// Written out, so that one build serves processors with and without the instruction.
template <ByteDot Dot>
Ints add_byte_quads(Ints sum, Ints data, Ints weights) {
#if defined(__ARM_FEATURE_DOTPROD)
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.v) : "w"(data.v), "w"(weights.v));
#else
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.v)
      : "w"(data.v), "w"(weights.v));
#endif
  return sum;
}

inline ByteDot host_byte_dot() {
#if defined(__ARM_FEATURE_DOTPROD)
  return ByteDot::signed_quads;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? ByteDot::signed_quads : ByteDot::none;
#else
  return ByteDot::none;
#endif
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
