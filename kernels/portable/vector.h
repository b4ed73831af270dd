// The compiler's own vectors of 16 bytes, for elements of any type. Every target has those, so the
// kernels of this folder are compiled once and called directly, and lite links only those it calls.
// Arithmetic, comparisons and `mask ? a : b` work lane by lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

namespace fourlane::kernels::portable {

inline constexpr size_t vector_bytes = 16;

template <class Element>
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): a constexpr value is never dynamic.
inline constexpr size_t lanes_of = vector_bytes / sizeof(Element);

// GCC drops the attribute from an alias template, but keeps it in a member.
template <class Element, size_t Lanes>
struct VectorType {
  using Type [[gnu::vector_size(sizeof(Element) * Lanes)]] = Element;
};

template <class Element, size_t Lanes = lanes_of<Element>>
using Vector = typename VectorType<Element, Lanes>::Type;

// Neither this nor store() needs any alignment.
template <class Element, size_t Lanes = lanes_of<Element>>
Vector<Element, Lanes> load(const void* from) {
  Vector<Element, Lanes> vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

template <class AnyVector>
void store(void* to, AnyVector vector) {
  std::memcpy(to, &vector, sizeof(vector));
}

template <class Element>
Vector<Element> splat(Element value) {
  // A sum with zeros would lose the sign of -0.
  return value - Vector<Element>{};
}

// Whether any bit of 16 bytes is set, as in the mask that a comparison gives.
template <class AnyVector>
bool any(AnyVector vector) {
#ifdef __wasm_simd128__
  return wasm_v128_any_true(reinterpret_cast<v128_t>(vector));
#else
  const auto halves = reinterpret_cast<Vector<uint64_t>>(vector);
  return (halves[0] | halves[1]) != 0;
#endif
}

}  // namespace fourlane::kernels::portable
