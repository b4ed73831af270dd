#include <algorithm>
#include <limits>

#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

// A negative value wraps from the signed type of the same width, as it does in other engines.
template <class Integer>
Integer truncated(double x) {
  using Signed = std::make_signed_t<Integer>;
#ifdef __wasm_nontrapping_fptoint__
  if constexpr (std::is_same_v<Integer, int64_t>) return __builtin_wasm_trunc_saturate_s_i64_f64(x);
#endif
  constexpr Integer highest = std::numeric_limits<Integer>::max();
  if (x >= static_cast<double>(highest)) return highest;
  if (x >= 0) return static_cast<Integer>(x);
  constexpr auto lowest = static_cast<double>(std::numeric_limits<Signed>::min());
  return x < 0 ? static_cast<Integer>(static_cast<Signed>(std::max(x, lowest))) : 0;
}

// Each of these reads the elements for one vector of its result.

template <class From, class To>
Vector<To> widened(const std::byte* from) {
  return __builtin_convertvector(load<From, lanes_of<To>>(from), Vector<To>);
}

Vector<int32_t> int32_of_int64(const std::byte* from) {
  return halved(load<int64_t>(from), load<int64_t>(from + vector_bytes));
}

// The low bits of each int32, with their sign extended.
template <int Bits>
Vector<int16_t> low_bits(const std::byte* from) {
  const auto extended = [](const std::byte* at) {
    return as<int32_t>(load<uint32_t>(at) << (32 - Bits)) >> (32 - Bits);
  };
  return halved(extended(from), extended(from + vector_bytes));
}

Vector<int8_t> int8_of_int32(const std::byte* from) {
  return halved(low_bits<8>(from), low_bits<8>(from + 2 * vector_bytes));
}

Doubles double_of_float(const std::byte* from) { return load_as_doubles(from); }

Floats float_of_double(const std::byte* from) {
  return to_floats(load<double>(from), load<double>(from + vector_bytes));
}

// Keeps 12 bits of the fraction, and sets the last of them if any later one is set.
Floats odd_float_of_double(const std::byte* from) {
  const auto odd = [](Words bits) {
    constexpr uint64_t dropped = (uint64_t{1} << 40) - 1;
    return as<double>((bits | ((bits & dropped) + dropped)) & ~dropped);
  };
  return to_floats(odd(load<uint64_t>(from)), odd(load<uint64_t>(from + vector_bytes)));
}

template <class Real>
Vector<int32_t> int32_of_real(const std::byte* from) {
#ifdef __wasm_simd128__
  if constexpr (std::is_same_v<Real, float>) {
    return wasm_i32x4_trunc_sat_f32x4(load<float>(from));
  } else {
    return wasm_i64x2_shuffle(wasm_i32x4_trunc_sat_f64x2_zero(load<double>(from)),
                              wasm_i32x4_trunc_sat_f64x2_zero(load<double>(from + vector_bytes)), 0,
                              2);
  }
#else
  Vector<int32_t> result{};
  for (size_t i = 0; i < lanes_of<int32_t>; ++i)
    result[i] = truncated<int32_t>(reinterpret_cast<const Real*>(from)[i]);
  return result;
#endif
}

template <class From, auto Read>
void cast_vectors(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* y,
                  size_t count) {
  using To = ElementOf<decltype(Read(a))>;
  for (size_t i = 0; i < count; i += lanes_of<To>)
    store(y + i * sizeof(To), Read(a + i * sizeof(From)));
}

template <class From, class To>
constexpr ElementLoop* widen = &cast_vectors<From, widened<From, To>>;

// No vector instruction converts between floats and these integers.
template <class From, class To>
void cast_scalars(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* y,
                  size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const From x = reinterpret_cast<const From*>(a)[i];
    if constexpr (std::is_integral_v<To>) {
      reinterpret_cast<To*>(y)[i] = truncated<To>(x);
    } else {
      reinterpret_cast<To*>(y)[i] = static_cast<To>(x);
    }
  }
}

size_t width_of(Type type) {
  return for_type(type, [](auto element) { return sizeof(element); });
}

ElementLoop* to_integer(Type from, size_t width) {
  if (width == width_of(from))
    return for_width(width, []<class Element>(Element) { return widen<Element, Element>; });
  if (width == 4) {
    switch (from) {
      case Type::int8: return widen<int8_t, int32_t>;
      case Type::uint8: return widen<uint8_t, uint32_t>;
      case Type::int16: return widen<int16_t, int32_t>;
      case Type::uint16: return widen<uint16_t, uint32_t>;
      default: return &cast_vectors<int64_t, int32_of_int64>;
    }
  }
  if (width_of(from) != 4) return nullptr;
  if (width == 1) return &cast_vectors<int32_t, int8_of_int32>;
  if (width == 2) return &cast_vectors<int32_t, low_bits<16>>;
  return from == Type::int32 ? widen<int32_t, int64_t> : widen<uint32_t, uint64_t>;
}

ElementLoop* from_float32(Type to) {
  switch (to) {
    case Type::float64: return &cast_vectors<float, double_of_float>;
    case Type::int32: return &cast_vectors<float, int32_of_real<float>>;
    case Type::int64: return &cast_scalars<float, int64_t>;
    default: return nullptr;
  }
}

ElementLoop* from_float64(Type to) {
  switch (to) {
    case Type::float32: return &cast_vectors<double, float_of_double>;
    case Type::int32: return &cast_vectors<double, int32_of_real<double>>;
    case Type::int64: return &cast_scalars<double, int64_t>;
    case Type::uint32: return &cast_scalars<double, uint32_t>;
    case Type::uint64: return &cast_scalars<double, uint64_t>;
    default: return nullptr;
  }
}

template <class Real>
ElementLoop* to_real(Type from) {
  switch (from) {
    case Type::int32: return widen<int32_t, Real>;
    case Type::int64: return &cast_scalars<int64_t, Real>;
    case Type::uint64: return &cast_scalars<uint64_t, Real>;
    default: return nullptr;
  }
}

}  // namespace

ElementLoop* cast(Type from, Type to) {
  if (from == Type::float32) return from_float32(to);
  if (from == Type::float64) return from_float64(to);
  if (to == Type::float32) return to_real<float>(from);
  if (to == Type::float64) return to_real<double>(from);
  return to_integer(from, width_of(to));
}

void round_to_odd(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* y,
                  size_t count) {
  cast_vectors<double, odd_float_of_double>(a, b, c, y, count);
}

}  // namespace fourlane::kernels::portable::element_loops
