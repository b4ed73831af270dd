// Comparisons, selection, and operations on bits.
#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

constexpr auto equal = [](auto a, auto b) { return a == b; };
constexpr auto unequal = [](auto a, auto b) { return a != b; };
constexpr auto less = [](auto a, auto b) { return is_less(a, b); };
constexpr auto less_or_equal = []<class Lanes>(Lanes a, Lanes b) {
  if constexpr (std::is_integral_v<ElementOf<Lanes>>) {
    return ~is_less(b, a);
  } else {
    return a <= b;
  }
};

// Tests as many elements as a vector has lanes of the signed type `Mask`.
template <class Element, auto Test, class Mask>
[[gnu::always_inline]] inline Vector<Mask> test_elements(const std::byte* a, const std::byte* b) {
  if constexpr (sizeof(Mask) == sizeof(Element)) {
    return as<Mask>(Test(load<Element>(a), load<Element>(b)));
  } else {
    using Wider = std::conditional_t<sizeof(Mask) == 1, int16_t,
                                     std::conditional_t<sizeof(Mask) == 2, int32_t, int64_t>>;
    constexpr size_t half = lanes_of<Wider> * sizeof(Element);
    return halved(test_elements<Element, Test, Wider>(a, b),
                  test_elements<Element, Test, Wider>(a + half, b + half));
  }
}

template <class Element, auto Test>
void compare_blocks(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                    size_t count) {
  for (size_t i = 0; i < count; i += block) {
    store(y + i, -test_elements<Element, Test, int8_t>(a, b));
    a += block * sizeof(Element);
    b += block * sizeof(Element);
  }
}

template <class Element>
void select(const std::byte* condition, const std::byte* yes, const std::byte* no, std::byte* y,
            size_t count) {
  for (size_t i = 0; i < count; i += lanes_of<Element>) {
    const auto flags = load<uint8_t, lanes_of<Element>>(condition + i);
    const size_t at = i * sizeof(Element);
    const auto first = load<Element>(yes + at);
    const auto second = load<Element>(no + at);
    store(y + at, __builtin_convertvector(flags, Vector<Element>) == 0 ? second : first);
  }
}

constexpr auto both = [](auto a, auto b) { return a & b; };
constexpr auto either = [](auto a, auto b) { return a | b; };
constexpr auto differ = [](auto a, auto b) { return a ^ b; };

template <class Element, bool IsLeft>
Element shifted(Element x, Element distance) {
  const uint64_t wide = x;
  const unsigned places = distance % 64;
  // A mask, where a branch on the data would be guessed wrongly.
  const uint64_t kept = 0 - uint64_t{distance < 64};
  return static_cast<Element>((IsLeft ? wide << places : wide >> places) & kept);
}

// wasm shifts all lanes of a vector by one distance.
template <class Element, bool IsLeft>
void shift_uniformly(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* y,
                     size_t count) {
  const Element given = *reinterpret_cast<const Element*>(b);
  const Element distance = given % (8 * sizeof(Element));
  const Vector<Element> kept = given == distance ? ~Vector<Element>{} : Vector<Element>{};
  for (size_t i = 0; i < count * sizeof(Element); i += vector_bytes) {
    const Vector<Element> x = load<Element>(a + i);
    store(y + i, (IsLeft ? x << distance : x >> distance) & kept);
  }
}

template <class Element, bool IsLeft>
ElementLoop* shift(bool is_uniform) {
  return is_uniform ? &shift_uniformly<Element, IsLeft>
                    : &map_scalars<Element, shifted<Element, IsLeft>>;
}

}  // namespace

ElementLoop* compare(Comparison comparison, Type type) {
  return for_type(type, [=]<class Element>(Element) {
    switch (comparison) {
      case Comparison::equal: return &compare_blocks<Wrapping<Element>, equal>;
      case Comparison::unequal: return &compare_blocks<Wrapping<Element>, unequal>;
      case Comparison::less: return &compare_blocks<Element, less>;
      case Comparison::less_or_equal: break;
    }
    return &compare_blocks<Element, less_or_equal>;
  });
}

ElementLoop* where(size_t width) {
  return for_width(width, []<class Element>(Element) { return &select<Element>; });
}

ElementLoop* bitwise(Bits function, size_t width, bool is_uniform) {
  return for_width(width, [=]<class Element>(Element) {
    switch (function) {
      case Bits::both: return &map_vectors<Element, both>;
      case Bits::either: return &map_vectors<Element, either>;
      case Bits::differ: return &map_vectors<Element, differ>;
      case Bits::left: return shift<Element, true>(is_uniform);
      case Bits::right: break;
    }
    return shift<Element, false>(is_uniform);
  });
}

}  // namespace fourlane::kernels::portable::element_loops
