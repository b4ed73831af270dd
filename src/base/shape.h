#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "data_type.h"

namespace fourlane {

inline constexpr size_t max_rank = 12;
inline constexpr size_t max_elements = INT32_MAX;

// The sizes of a tensor's axes.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<size_t> sizes);

  size_t rank() const { return rank_; }
  size_t operator[](size_t axis) const { return sizes_[axis]; }
  size_t& operator[](size_t axis) { return sizes_[axis]; }
  size_t back() const { return sizes_[rank_ - 1]; }
  const size_t* begin() const { return sizes_.data(); }
  const size_t* end() const { return sizes_.data() + rank_; }

  // Throws `limit` past max_rank.
  void push_back(size_t size);
  void append(const Shape& more);
  // The axes from `first` up to, not including, `last`.
  Shape part(size_t first, size_t last) const;

  // These do not overflow for a shape that byte_size() has accepted.
  size_t elements() const { return elements(0, rank_); }
  size_t elements(size_t first, size_t last) const;

  bool operator==(const Shape& other) const;

 private:
  std::array<size_t, max_rank> sizes_{};
  size_t rank_ = 0;
};

// The size of one axis. Throws `badShape` if negative, and `limit` past max_elements.
size_t checked_size(int64_t size);

// Throws `limit` if the sizes that are not 0 multiply to more than max_elements, or if the bytes
// cannot be addressed.
size_t byte_size(DataType type, const Shape& shape);

}  // namespace fourlane
