#include "kernels/portable/rank.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

template <class Element>
using IntegerOf = std::conditional_t<sizeof(Element) == 4, int32_t, int64_t>;

// Takes elements or vectors.
template <class Value>
auto is_target(Value value, Value target) {
  return (value == target) | (value != value);  // NOLINT(misc-redundant-expression)
}

// The first byte that is set in the mask of a comparison. There must be one.
template <class Mask>
size_t first_set_byte(Mask mask) {
#ifdef __wasm_simd128__
  return std::countr_zero(wasm_i8x16_bitmask(reinterpret_cast<v128_t>(mask)));
#else
  const auto halves = reinterpret_cast<Vector<uint64_t>>(mask);
  return (halves[0] != 0 ? std::countr_zero(halves[0]) : 64 + std::countr_zero(halves[1])) / 8;
#endif
}

// It has no branch, since sorting could not predict one.
bool precedes(const Ranked& a, const Ranked& b) {
  return (int{a.key < b.key} | (int{a.key == b.key} & int{a.position < b.position})) != 0;
}

// A copy of the whole would be one wide load, which stalls after the narrow stores of its parts.
void assign(Ranked& to, const Ranked& from) {
  to.key = from.key;
  to.position = from.position;
}

// As sort_front(), by selection. Unlike insertion, that takes the same branches for any data.
void select_front(Ranked* items, size_t count, size_t wanted) {
  for (size_t place = 0; place < wanted && place + 1 < count; ++place) {
    Ranked least = items[place];
    size_t source = place;
    for (size_t i = place + 1; i < count; ++i) {
      const Ranked item = items[i];
      const bool is_less = precedes(item, least);
      least = {is_less ? item.key : least.key, is_less ? item.position : least.position};
      source = is_less ? i : source;
    }
    assign(items[source], items[place]);
    assign(items[place], least);
  }
}

// Moves the items that precede items[chosen] before it, and the others after it. Returns its place.
[[gnu::noinline]] size_t partition(Ranked* items, size_t count, size_t chosen) {
  const Ranked pivot = items[chosen];
  assign(items[chosen], items[count - 1]);
  size_t place = 0;
  for (size_t i = 0; i + 1 < count; ++i) {
    const Ranked item = items[i];
    assign(items[i], items[place]);
    assign(items[place], item);
    place += precedes(item, pivot) ? 1 : 0;
  }
  assign(items[count - 1], items[place]);
  assign(items[place], pivot);
  return place;
}

// A quicksort of items[begin, end) that leaves out the parts with no place from `first` to before
// `last`. Its pivots are drawn by `random`, so that no pattern in the data makes it slow.
void sort_places(Ranked* items, size_t begin, size_t end, size_t first, size_t last,
                 uint32_t& random) {
  while (begin < last && first < end) {
    const size_t count = end - begin;
    if (count <= 8 || last - begin <= 4) return select_front(items + begin, count, last - begin);
    random = random * 1664525 + 1013904223;
    const size_t pivot = begin + partition(items + begin, count, uint64_t{random} * count >> 32);
    // Only the shorter part takes a call, which bounds the depth.
    if (pivot - begin < count / 2) {
      sort_places(items, begin, pivot, first, last, random);
      begin = pivot + 1;
    } else {
      sort_places(items, pivot + 1, end, first, last, random);
      end = pivot;
    }
  }
}

// A key that ascends with the value. Both zeros have the same.
template <class Element>
uint64_t key_of(Element value, uint64_t key_of_nan) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<Element>) {
    const int64_t bits = std::bit_cast<IntegerOf<Element>>(value + Element{0});
    const bool is_nan = value != value;  // NOLINT(misc-redundant-expression)
    return is_nan ? key_of_nan : static_cast<uint64_t>(bits ^ (bits >> 63 & INT64_MAX)) ^ sign;
  } else {
    return static_cast<uint64_t>(int64_t{value}) ^ sign;
  }
}

// The elements of a row that may still be among the best. Unless they are kept in order, they
// gather, and the best are picked out whenever they fill their room.
struct Candidates {
  Ranked* items;
  size_t wanted, room;
  bool keeps_order;
  size_t count = 0;
  uint32_t random = 0;

  // Positions must ascend. Returns whether items[wanted - 1] has become the worst of the best.
  [[gnu::always_inline]] bool add(uint64_t key, uint32_t position) {
    size_t place = count++;
    for (; keeps_order && place > 0 && key < items[place - 1].key; --place)
      assign(items[place], items[place - 1]);
    assign(items[place], {key, position});
    if (count < room) return false;
    if (!keeps_order) sort_places(items, 0, count, wanted - 1, wanted, random);
    count = wanted;
    return true;
  }
};

}  // namespace

template <class Element>
void find_targets(const AxisView& view, bool takes_last, const void* x, const void* targets,
                  void* positions) {
  using Position = IntegerOf<Element>;
  constexpr size_t lanes = lanes_of<Element>;
  const auto [outer, length, inner] = view;
  const auto* matrix = static_cast<const Element*>(x);
  const auto* sought = static_cast<const Element*>(targets);
  auto* found = static_cast<Position*>(positions);
  for (size_t left = outer; left > 0; --left) {
    // The row that should win comes last. The last vector of a row may overlap the one before it.
    for (size_t i = 0; inner > 1 && i < length; ++i) {
      const size_t row = takes_last ? i : length - 1 - i;
      const Element* const values = matrix + row * inner;
      for (size_t next = 0; next < inner; next += lanes) {
        const size_t at = std::min(next, inner - lanes);
        store(found + at, is_target(load<Element>(values + at), load<Element>(sought + at))
                              ? splat(static_cast<Position>(row))
                              : load<Position>(found + at));
      }
    }
    if (inner == 1) {
      const Vector<Element> target = splat(*sought);
      // The position of `count` elements that follow the `passed` ones, from either end.
      const auto after = [&, all = length](size_t passed, size_t count) {
        return takes_last ? all - passed - count : passed;
      };
      size_t passed = 0;
      for (; passed + 2 * lanes < length; passed += 2 * lanes) {
        const Element* const values = matrix + after(passed, 2 * lanes);
        if (any(is_target(load<Element>(values), target) |
                is_target(load<Element>(values + lanes), target)))
          break;
      }
      while (passed + 1 < length && !is_target(matrix[after(passed, 1)], *sought)) ++passed;
      *found = static_cast<Position>(after(passed, 1));
    }
    matrix += length * inner;
    sought += inner;
    found += inner;
  }
}

void sort_front(Ranked* items, size_t count, size_t wanted) {
  uint32_t random = 0;
  sort_places(items, 0, count, 0, wanted, random);
}

// The worst of the best so far is a bound, which most elements fail, a vector at a time.
template <class Element>
void select_top(const Top& op, const void* row, Ranked* items) {
  using Bits = IntegerOf<Element>;
  constexpr size_t lanes = lanes_of<Element>;
  constexpr Bits sign = std::numeric_limits<Bits>::min();
  const auto* const x = static_cast<const Element*>(row);
  const size_t length = op.length;
  // With these bits flipped, the best element is the least.
  const Bits reversal = std::is_floating_point_v<Element> ? sign : -1;
  const Bits flip = (op.takes_largest ? reversal : 0) ^ (op.is_unsigned ? sign : 0);
  const uint64_t key_of_nan = op.takes_largest ? 0 : UINT64_MAX;
  const auto flipped = [&](size_t i) {
    return std::bit_cast<Element>(std::bit_cast<Bits>(x[i]) ^ flip);
  };

  Candidates candidates{items, op.wanted, op.room(), op.keeps_order()};
  Vector<Element> bound{};
  // Up to here, the bound can be tried on a vector.
  size_t vectors_end = 0;
  for (size_t i = 0; i < length; ++i) {
    for (; i < vectors_end; i += lanes) {
      const auto may_win = ~(reinterpret_cast<Vector<Element>>(load<Bits>(x + i) ^ flip) >= bound);
      if (any(may_win)) {
        i += first_set_byte(may_win) / sizeof(Element);
        break;
      }
    }
    if (candidates.add(key_of(flipped(i), key_of_nan), static_cast<uint32_t>(i))) {
      bound = splat(flipped(items[op.wanted - 1].position));
      vectors_end = length - lanes;
    }
  }
  if (!candidates.keeps_order) sort_front(items, candidates.count, op.wanted);
}

template void find_targets<float>(const AxisView&, bool, const void*, const void*, void*);
template void find_targets<double>(const AxisView&, bool, const void*, const void*, void*);
template void find_targets<int32_t>(const AxisView&, bool, const void*, const void*, void*);
template void find_targets<int64_t>(const AxisView&, bool, const void*, const void*, void*);

template void select_top<float>(const Top&, const void*, Ranked*);
template void select_top<double>(const Top&, const void*, Ranked*);
template void select_top<int32_t>(const Top&, const void*, Ranked*);
template void select_top<int64_t>(const Top&, const void*, Ranked*);

}  // namespace fourlane::kernels::portable
