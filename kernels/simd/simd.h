// One vector type per target, with the same operations on each. The build names the target.
//
//   Floats, Ints  `lanes` 32-bit values. A scalar converts to a vector of copies.
//   Mask          The result of a comparison, for select() and any().
//
// Contracts that the names do not give:
//   mul_add(a, b, c)     a * b + c, fused or not as the host prefers.
//   max(a, b), min(a, b) NaN where `a` is NaN. Where only `b` is NaN, the result is unspecified.
//   round(a)             To the nearest integer, ties to even.
//   load_first(p, n)     Reads 0 < n < lanes values and nothing past them; the other lanes are 0.
//   lane_of<i>(a)        Lane i, in every lane.
//   bits(mask)           -1 where it holds, and 0 elsewhere.
//   a >> n               Keeps the sign. shift_right_unsigned() does not.
//   load_widened(p)      Zero-extends `lanes` narrow values. store_narrowed() needs values that
//                        fit. With two vectors, it also flips the bits of `flip` in each byte.
//   load_words(p)        The bytes of `lanes` words, whatever their type.
//   load_pairs(p)        Sign-extends 2 x `lanes` bytes to the 16-bit halves of the lanes.
//   dot_pairs(a, b)      In each lane, the sum of the products of its signed halves.
//
// A target has dot_byte_pairs() and add_byte_quads() for the kinds of ByteDot that it may_have().
// They work as that kind says only if it is the host_byte_dot(). With the first come add_halves()
// and multiply_halves(), which work on the 16-bit halves of the lanes apart, and wrap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(FOURLANE_TARGET_SIMD128) || defined(FOURLANE_TARGET_RELAXED)
#include "kernels/simd/wasm.h"
#elif defined(FOURLANE_TARGET_SSE4)
#include "kernels/simd/sse4.h"
#elif defined(FOURLANE_TARGET_AVX2)
#include "kernels/simd/avx2.h"
#elif defined(FOURLANE_TARGET_NEON)
#include "kernels/simd/neon.h"
#elif defined(FOURLANE_TARGET_SCALAR)
#include "kernels/simd/scalar.h"
#else
#error "Kernels are compiled once per target: see cmake/kernels.cmake."
#endif

namespace fourlane::kernels::FOURLANE_TARGET {

inline Floats& operator+=(Floats& a, Floats b) { return a = a + b; }
inline Floats operator-(Floats a) { return from_bits(bits(a) ^ INT32_MIN); }
inline Mask operator>(Floats a, Floats b) { return b < a; }
inline Mask operator>=(Floats a, Floats b) { return b <= a; }
inline Mask is_nan(Floats a) { return a != a; }  // NOLINT(misc-redundant-expression)

inline Floats clamp(Floats x, Floats low, Floats high) { return min(max(x, low), high); }
inline Floats max_or_nan(Floats a, Floats b) { return select(is_nan(b), b, max(a, b)); }
inline Floats min_or_nan(Floats a, Floats b) { return select(is_nan(b), b, min(a, b)); }

// `magnitude` must not be negative.
inline Floats with_sign_of(Floats magnitude, Floats sign) {
  return from_bits(bits(magnitude) | (bits(sign) & INT32_MIN));
}

inline Ints select(Mask mask, Ints yes, Ints no) {
  return bits(select(mask, from_bits(yes), from_bits(no)));
}

inline Floats zero_where(Mask mask, Floats a) { return from_bits(bits(a) & (bits(mask) ^ -1)); }

// Loads 0 < count <= lanes values.
inline Floats load(const float* from, size_t count) {
  return count == lanes ? load(from) : load_first(from, count);
}

inline void store(float* to, Floats a, size_t count) {
  if (count == lanes) {
    store(to, a);
  } else {
    store_first(to, a, count);
  }
}

// This and the next two are inlined often, so their loops for the end of a row are not unrolled.
template <class Narrow>
Ints load_widened(const Narrow* from, size_t count) {
  if (count == lanes) return load_widened(from);
  Narrow padded[lanes];
#pragma GCC unroll 1
  for (size_t i = 0; i < lanes; ++i) padded[i] = i < count ? from[i] : 0;
  return load_widened(padded);
}

template <class Narrow>
void store_narrowed(Narrow* to, Ints a, size_t count) {
  if (count == lanes) return store_narrowed(to, a);
  Narrow all[lanes];
  store_narrowed(all, a);
#pragma GCC unroll 1
  for (size_t i = 0; i < lanes; ++i) {
    if (i < count) to[i] = all[i];
  }
}

// Loads 0 < bytes <= 4 x lanes, and leaves the rest 0.
inline Ints load_words(const void* from, size_t bytes) {
  if (bytes == 4 * lanes) return load_words(from);
  uint8_t padded[4 * lanes];
#pragma GCC unroll 1
  for (size_t i = 0; i < 4 * lanes; ++i)
    padded[i] = i < bytes ? static_cast<const uint8_t*>(from)[i] : 0;
  return load_words(padded);
}

// The four bytes at `from`, in every lane.
inline Ints repeat_word(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

// True in the first `count` lanes.
inline Mask first_lanes(size_t count) {
  static constexpr float positions[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(positions) < static_cast<float>(count);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
