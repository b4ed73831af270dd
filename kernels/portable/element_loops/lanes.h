// What the element loops are made from.
#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/portable/element_loops/element_loops.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable::element_loops {

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Words = Vector<uint64_t>;

template <class AnyVector>
using ElementOf = std::remove_cvref_t<decltype(AnyVector{}[0])>;

// The same bits, as other elements.
template <class Element, class AnyVector>
Vector<Element> as(AnyVector vector) {
  return reinterpret_cast<Vector<Element>>(vector);
}

// The loop of a function of one, two or three vectors.
template <class Element, auto Function>
void map_vectors(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* y,
                 size_t count) {
  for (size_t i = 0; i < count * sizeof(Element); i += vector_bytes) {
    const Vector<Element> x = load<Element>(a + i);
    if constexpr (requires { Function(x); }) {
      store(y + i, Function(x));
    } else if constexpr (requires { Function(x, x); }) {
      store(y + i, Function(x, load<Element>(b + i)));
    } else {
      store(y + i, Function(x, load<Element>(b + i), load<Element>(c + i)));
    }
  }
}

// The loop of a function of two scalars.
template <class Element, auto Function>
void map_scalars(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                 size_t count) {
  for (size_t i = 0; i < count; ++i) {
    reinterpret_cast<Element*>(y)[i] =
        Function(reinterpret_cast<const Element*>(a)[i], reinterpret_cast<const Element*>(b)[i]);
  }
}

// Returns choose(Element{}) for the unsigned type of `width` bytes.
template <class Choose>
auto for_width(size_t width, Choose choose) {
  switch (width) {
    case 1: return choose(uint8_t{});
    case 2: return choose(uint16_t{});
    case 4: return choose(uint32_t{});
    default: return choose(uint64_t{});
  }
}

// Returns choose(Element{}) for the type that `type` names.
template <class Choose>
auto for_type(Type type, Choose choose) {
  switch (type) {
    case Type::float32: return choose(float{});
    case Type::float64: return choose(double{});
    case Type::int8: return choose(int8_t{});
    case Type::int16: return choose(int16_t{});
    case Type::int32: return choose(int32_t{});
    case Type::int64: return choose(int64_t{});
    case Type::uint8: return choose(uint8_t{});
    case Type::uint16: return choose(uint16_t{});
    case Type::uint32: return choose(uint32_t{});
    case Type::uint64: break;
  }
  return choose(uint64_t{});
}

// An integer without its sign, so that it may wrap. A float stays as it is.
template <class Element>
using Wrapping =
    typename std::conditional_t<std::is_integral_v<Element>, std::make_unsigned<Element>,
                                std::type_identity<Element>>::type;

#ifdef __wasm_simd128__

inline Doubles abs(Doubles x) { return wasm_f64x2_abs(x); }
inline Doubles sqrt(Doubles x) { return wasm_f64x2_sqrt(x); }
inline Doubles floor(Doubles x) { return wasm_f64x2_floor(x); }
inline Doubles trunc(Doubles x) { return wasm_f64x2_trunc(x); }
inline Doubles round(Doubles x) { return wasm_f64x2_nearest(x); }
inline Doubles low_doubles(Floats x) { return wasm_f64x2_promote_low_f32x4(x); }
inline Floats low_floats(Doubles x) {
  v128_t floats = wasm_f32x4_demote_f64x2_zero(x);
  // If Clang sees that the upper lanes go unused, it converts the others one at a time.
  __asm__("" : "+r"(floats));
  return floats;
}
inline bool all(Vector<int64_t> mask) { return wasm_i64x2_bitmask(mask) == 3; }

// Lanes of half the width, from those of `low` and then `high`. Their values must fit.
inline Vector<int8_t> halved(Vector<int16_t> low, Vector<int16_t> high) {
  return wasm_i8x16_narrow_i16x8(low, high);
}
inline Vector<int16_t> halved(Vector<int32_t> low, Vector<int32_t> high) {
  return wasm_i16x8_narrow_i32x4(low, high);
}

#else

inline Doubles abs(Doubles x) { return as<double>(as<int64_t>(x) & INT64_MAX); }
inline Doubles sqrt(Doubles x) { return Doubles{std::sqrt(x[0]), std::sqrt(x[1])}; }
inline Doubles floor(Doubles x) { return Doubles{std::floor(x[0]), std::floor(x[1])}; }
inline Doubles trunc(Doubles x) { return Doubles{std::trunc(x[0]), std::trunc(x[1])}; }
inline Doubles round(Doubles x) { return Doubles{std::nearbyint(x[0]), std::nearbyint(x[1])}; }
inline Doubles low_doubles(Floats x) { return Doubles{x[0], x[1]}; }
inline Floats low_floats(Doubles x) {
  return Floats{static_cast<float>(x[0]), static_cast<float>(x[1])};
}
inline bool all(Vector<int64_t> mask) { return (mask[0] & mask[1]) != 0; }

inline Vector<int8_t> halved(Vector<int16_t> low, Vector<int16_t> high) {
  return __builtin_shufflevector(as<int8_t>(low), as<int8_t>(high), 0, 2, 4, 6, 8, 10, 12, 14, 16,
                                 18, 20, 22, 24, 26, 28, 30);
}
inline Vector<int16_t> halved(Vector<int32_t> low, Vector<int32_t> high) {
  return __builtin_shufflevector(as<int16_t>(low), as<int16_t>(high), 0, 2, 4, 6, 8, 10, 12, 14);
}

#endif

// This one keeps the low half of any value.
inline Vector<int32_t> halved(Vector<int64_t> low, Vector<int64_t> high) {
  return __builtin_shufflevector(as<int32_t>(low), as<int32_t>(high), 0, 2, 4, 6);
}

// Two floats from memory.
inline Doubles load_as_doubles(const void* from) {
  uint64_t pair = 0;
  std::memcpy(&pair, from, sizeof(pair));
  return low_doubles(as<float>(Words{pair, 0}));
}

inline void store_as_floats(void* to, Doubles x) { store(to, as<uint64_t>(low_floats(x))[0]); }

inline Floats to_floats(Doubles low, Doubles high) {
  return as<float>(
      __builtin_shufflevector(as<double>(low_floats(low)), as<double>(low_floats(high)), 0, 2));
}

// a < b, as a mask of signed lanes.
template <class Lanes>
auto is_less(Lanes a, Lanes b) {
  if constexpr (std::is_same_v<ElementOf<Lanes>, uint64_t>) {
    // wasm compares only signed lanes of this width. That errs where the highest bits differ.
    return as<int64_t>(as<int64_t>(a) < as<int64_t>(b)) ^ (as<int64_t>(a ^ b) >> 63);
  } else {
    return a < b;
  }
}

// Either keeps `a` where one of them is NaN.
inline Doubles max(Doubles a, Doubles b) { return a < b ? b : a; }
inline Doubles min(Doubles a, Doubles b) { return b < a ? b : a; }

// `x`, negated where `sign` has its sign bit set.
inline Doubles times_sign_of(Doubles x, Doubles sign) {
  return as<double>(as<uint64_t>(x) ^ as<uint64_t>(sign) ^ as<uint64_t>(abs(sign)));
}

}  // namespace fourlane::kernels::portable::element_loops
