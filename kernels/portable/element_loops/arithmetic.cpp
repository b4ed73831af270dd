#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
constexpr auto larger = [](auto a, auto b) { return b != b ? b : is_less(a, b) ? b : a; };
constexpr auto smaller = [](auto a, auto b) { return b != b ? b : is_less(b, a) ? b : a; };
// NOLINTEND(misc-redundant-expression)
constexpr auto clamped = [](auto x, auto low, auto high) { return smaller(larger(x, low), high); };
constexpr auto clamped_lowering_nan = [](auto x, auto low, auto high) {
  const auto raised = low < x ? x : low;
  return high < raised ? high : raised;
};

constexpr auto sum = [](auto a, auto b) { return a + b; };
constexpr auto difference = [](auto a, auto b) { return a - b; };
constexpr auto quotient = [](auto a, auto b) { return a / b; };
constexpr auto negated = [](auto x) { return -x; };

constexpr auto product = []<class Lanes>(Lanes a, Lanes b) {
  if constexpr (sizeof(ElementOf<Lanes>) == 1) {
    // No target multiplies bytes, so the even and the odd ones are multiplied in 16 bits.
    const auto p = as<uint16_t>(a);
    const auto q = as<uint16_t>(b);
    return as<uint8_t>((p * q << 8 >> 8) | ((p >> 8) * (q >> 8) << 8));
  } else {
    return a * b;
  }
};

constexpr auto prelu = []<class Lanes>(Lanes x, Lanes slope) {
  using Element = Wrapping<ElementOf<Lanes>>;
  return x < Lanes{} ? product(as<Element>(x), as<Element>(slope)) : as<Element>(x);
};

constexpr auto integer_abs = []<class Lanes>(Lanes x) {
  const auto bits = as<Wrapping<ElementOf<Lanes>>>(x);
  return x < Lanes{} ? -bits : bits;
};

// A comparison gives -1 where it holds.
constexpr auto integer_sign = []<class Lanes>(Lanes x) { return (x < Lanes{}) - (x > Lanes{}); };

Doubles real_abs(Doubles x) { return abs(x); }
Doubles real_sign(Doubles x) { return abs(x) > 0 ? times_sign_of(splat(1.0), x) : x; }
Doubles real_floor(Doubles x) { return floor(x); }
Doubles real_ceil(Doubles x) { return -floor(-x); }
Doubles square(Doubles x) { return x * x; }
Doubles reciprocal(Doubles x) { return 1 / x; }

template <auto Function>
ElementLoop* loop_for(Type type) {
  return for_type(type, []<class Element>(Element) { return &map_vectors<Element, Function>; });
}

// For a function whose bits do not depend on whether an integer has a sign.
template <auto Function>
ElementLoop* wrapping_loop_for(Type type) {
  return for_type(type,
                  []<class Element>(Element) { return &map_vectors<Wrapping<Element>, Function>; });
}

}  // namespace

ElementLoop* binary(Binary function, Type type) {
  switch (function) {
    case Binary::add: return wrapping_loop_for<sum>(type);
    case Binary::subtract: return wrapping_loop_for<difference>(type);
    case Binary::multiply: return wrapping_loop_for<product>(type);
    case Binary::max: return loop_for<larger>(type);
    case Binary::min: return loop_for<smaller>(type);
    case Binary::prelu: return loop_for<prelu>(type);
    case Binary::divide: break;
  }
  return type == Type::float32 ? &map_vectors<float, quotient> : &map_vectors<double, quotient>;
}

ElementLoop* clamp(Type type) { return loop_for<clamped>(type); }

ElementLoop* clamp_lowering_nan(Type type) {
  return type == Type::float32 ? &map_vectors<float, clamped_lowering_nan>
                               : &map_vectors<double, clamped_lowering_nan>;
}

ElementLoop* integer_unary(Unary function, Type type) {
  return for_type(type, [=]<class Element>(Element) -> ElementLoop* {
    if constexpr (std::is_integral_v<Element>) {
      if (function == Unary::abs) return &map_vectors<Element, integer_abs>;
      if (function == Unary::sign) return &map_vectors<Element, integer_sign>;
      return &map_vectors<Wrapping<Element>, negated>;
    } else {
      return nullptr;
    }
  });
}

ElementLoop* simple_float64_unary(Unary function) {
  switch (function) {
    case Unary::abs: return &map_vectors<double, real_abs>;
    case Unary::negate: return &map_vectors<double, negated>;
    case Unary::sign: return &map_vectors<double, real_sign>;
    case Unary::floor: return &map_vectors<double, real_floor>;
    case Unary::ceil: return &map_vectors<double, real_ceil>;
    case Unary::round: return &map_vectors<double, round>;
    case Unary::sqrt: return &map_vectors<double, sqrt>;
    case Unary::square: return &map_vectors<double, square>;
    case Unary::reciprocal: return &map_vectors<double, reciprocal>;
    default: return nullptr;
  }
}

}  // namespace fourlane::kernels::portable::element_loops
