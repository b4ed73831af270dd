#include "kernels/portable/indexing.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Words = Vector<uint32_t>;
constexpr size_t word_lanes = lanes_of<uint32_t>;

// For tuples of one index. Takes whole vectors until one has a bad index, and returns how many
// indices it took.
size_t find_by_vectors(const IndexTuples& tuples, uint32_t* positions) {
  const auto size = static_cast<uint32_t>(tuples.sizes[0]);
  const Words wrap = splat(tuples.negatives_count_from_end ? size : 0);
  const std::byte* const indices = tuples.indices;
  const bool is_long = tuples.is_long;
  const size_t count = tuples.count;
  size_t i = 0;
  for (; i + word_lanes <= count; i += word_lanes) {
    Vector<int32_t> low;
    Vector<int32_t> high;
    if (is_long) {
      const auto first = load<int32_t>(indices + i * sizeof(int64_t));
      const auto second = load<int32_t>(indices + i * sizeof(int64_t) + vector_bytes);
      low = __builtin_shufflevector(first, second, 0, 2, 4, 6);
      high = __builtin_shufflevector(first, second, 1, 3, 5, 7);
    } else {
      low = load<int32_t>(indices + i * sizeof(int32_t));
      high = low >> 31;
    }
    const Words found = reinterpret_cast<Words>(low) + (reinterpret_cast<Words>(high) & wrap);
    if (any((high ^ low >> 31) | (found >= size))) break;
    store(positions + i, found);
  }
  return i;
}

constexpr size_t flags_per_mask = 64;

// A bit for each of the next flags that is not 0, of which `left` remain.
[[gnu::noinline]] uint64_t mask_of(const uint8_t* flags, size_t left) {
  const size_t count = std::min(left, flags_per_mask);
  uint64_t mask = 0;
  size_t i = 0;
#ifdef __wasm_simd128__
  for (; i + vector_bytes <= count; i += vector_bytes)
    mask |= uint64_t{wasm_i8x16_bitmask(load<uint8_t>(flags + i) != 0)} << i;
#endif
  for (; i < count; ++i) mask |= uint64_t{flags[i] != 0} << i;
  return mask;
}

// wasm cannot multiply bytes.
Vector<uint8_t> product_of(Vector<uint8_t> a, Vector<uint8_t> b) {
  const auto a_pairs = reinterpret_cast<Vector<uint16_t>>(a);
  const auto b_pairs = reinterpret_cast<Vector<uint16_t>>(b);
  return reinterpret_cast<Vector<uint8_t>>((a_pairs * b_pairs & 0xff) |
                                           (a_pairs >> 8) * (b_pairs & 0xff00));
}

template <class AnyVector>
AnyVector product_of(AnyVector a, AnyVector b) {
  return a * b;
}

template <class Element>
Vector<Element> combined(Reduction reduction, Vector<Element> old, Vector<Element> update) {
  if (reduction == Reduction::max || reduction == Reduction::min) {
    const auto is_better = reduction == Reduction::max ? old < update : update < old;
    // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
    return (is_better | (update != update)) ? update : old;
  }
  using Wrapping = std::conditional_t<std::is_integral_v<Element>, std::make_unsigned<Element>,
                                      std::type_identity<Element>>;
  const auto a = reinterpret_cast<Vector<typename Wrapping::type>>(old);
  const auto b = reinterpret_cast<Vector<typename Wrapping::type>>(update);
  return reinterpret_cast<Vector<Element>>(reduction == Reduction::sum ? a + b : product_of(a, b));
}

}  // namespace

bool find_positions(const IndexTuples& tuples, uint32_t* positions, BadIndex& bad) {
  const auto [indices, is_long, negatives_count_from_end, count, sizes] = tuples;
  size_t at = sizes.size() == 1 ? find_by_vectors(tuples, positions) : 0;
  for (size_t i = at; i < count; ++i) {
    size_t flat = 0;
    for (const size_t size : sizes) {
      const int64_t index = is_long ? reinterpret_cast<const int64_t*>(indices)[at++]
                                    : reinterpret_cast<const int32_t*>(indices)[at++];
      const uint64_t position =
          static_cast<uint64_t>(index) + (index < 0 && negatives_count_from_end ? size : 0);
      if (position >= size) {
        bad = {index, size};
        return false;
      }
      flat = flat * size + static_cast<size_t>(position);
    }
    positions[i] = static_cast<uint32_t>(flat);
  }
  return true;
}

void offset_positions(uint32_t* positions, size_t count, uint32_t factor, uint32_t first,
                      uint32_t step) {
  const Words steps = Words{0, 1, 2, 3} * step;
  for (; count >= word_lanes; count -= word_lanes, positions += word_lanes, first += 4 * step)
    store(positions, load<uint32_t>(positions) * factor + steps + first);
  for (; count > 0; --count, ++positions, first += step) *positions = *positions * factor + first;
}

size_t count_nonzero(const uint8_t* flags, size_t size) {
  size_t count = 0;
  for (size_t i = 0; i < size; i += flags_per_mask)
    count += std::popcount(mask_of(flags + i, size - i));
  return count;
}

void locate_nonzero(const uint8_t* flags, std::span<const size_t> shape, size_t count,
                    uint64_t* coordinates) {
  size_t size = 1;
  for (const size_t length : shape) size *= length;
  for (size_t i = 0; i < size; i += flags_per_mask) {
    for (uint64_t mask = mask_of(flags + i, size - i); mask != 0; mask &= mask - 1) {
      size_t rest = i + std::countr_zero(mask);
      for (size_t axis = shape.size() - 1; axis > 0; --axis) {
        const size_t quotient = rest / shape[axis];
        coordinates[axis * count] = rest - quotient * shape[axis];
        rest = quotient;
      }
      *coordinates++ = rest;
    }
  }
}

template <class Element>
void scatter_combined(Reduction reduction, size_t item_size, const std::byte* from,
                      const uint32_t* positions, size_t count, std::byte* to) {
  for (size_t i = 0; i < count; ++i) {
    std::byte* old = to + positions[i] * item_size;
    size_t left = item_size;
    for (; left >= vector_bytes; left -= vector_bytes, old += vector_bytes, from += vector_bytes)
      store(old, combined<Element>(reduction, load<Element>(old), load<Element>(from)));
    // Vectors here too, since they choose without a branch.
    for (; left > 0; left -= sizeof(Element), old += sizeof(Element), from += sizeof(Element)) {
      auto& element = *reinterpret_cast<Element*>(old);
      element = combined<Element>(reduction, splat(element),
                                  splat(*reinterpret_cast<const Element*>(from)))[0];
    }
  }
}

template CombiningScatter scatter_combined<float>;
template CombiningScatter scatter_combined<double>;
template CombiningScatter scatter_combined<int8_t>;
template CombiningScatter scatter_combined<uint8_t>;
template CombiningScatter scatter_combined<int16_t>;
template CombiningScatter scatter_combined<uint16_t>;
template CombiningScatter scatter_combined<int32_t>;
template CombiningScatter scatter_combined<uint32_t>;
template CombiningScatter scatter_combined<int64_t>;
template CombiningScatter scatter_combined<uint64_t>;

}  // namespace fourlane::kernels::portable
