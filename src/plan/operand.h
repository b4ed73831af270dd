// Tensors as planning sees them.
#pragma once

#include <array>

#include "base/shape.h"
#include "kernels/primitives.h"
#include "plan/cache_order.h"
#include "plan/step.h"

namespace fourlane {

// What the kernels call a type of half floats.
inline kernels::Half half_format(DataType type) {
  return type == DataType::float16 ? kernels::Half::float16 : kernels::Half::bfloat16;
}

// A tensor whose shape and place are known, though its elements may not exist yet.
struct Operand {
  static constexpr uint32_t no_storage = UINT32_MAX;

  DataType type = DataType::unknown;
  Shape shape;
  Address address;
  // The allocation that it lies in, which its views share.
  uint32_t storage = no_storage;
  // An operator meets a time-major cache only among its `cache_inputs`.
  CacheOrder order = CacheOrder::plain;

  // False for an optional input that is left out. Its address is null.
  explicit operator bool() const { return type != DataType::unknown; }
  size_t rank() const { return shape.rank(); }
  size_t elements() const { return shape.elements(); }
  size_t bytes() const {
    return is_nibble(type) ? (elements() + 1) / 2 : elements() * size_of(type);
  }
  // Whether its elements exist while planning.
  bool is_known() const { return address.space == Address::constant; }

  // The elements of an operand that is known.
  const std::byte* known_data() const {
    return reinterpret_cast<const std::byte*>(address.offset);  // NOLINT(performance-no-int-to-ptr)
  }

  // The same memory in another shape, from element `first` on.
  Operand view(const Shape& new_shape, size_t first = 0) const;
};

// In elements, for each axis. 0 repeats an element, and a negative stride runs backwards.
using Strides = std::array<ptrdiff_t, max_rank>;

// Those of a key-value cache of shape [batch, heads, length, depth].
Strides cache_strides(const Shape& shape, CacheOrder order);

// A tensor as it would be read through strides, with nothing moved yet.
struct View {
  // Gives the type, and the place of the first element.
  Operand tensor;
  Shape shape;
  Strides strides;
};

// A tensor seen as [batch, heads, length, depth], wherever its axes lie.
struct Heads : View {
  size_t batch() const { return shape[0]; }
  size_t count() const { return shape[1]; }
  size_t length() const { return shape[2]; }
  size_t depth() const { return shape[3]; }

  // Some of the heads.
  Heads part(size_t first, size_t count) const {
    return {{tensor.view({}, first * strides[1]), {batch(), count, length(), depth()}, strides}};
  }
};

}  // namespace fourlane
