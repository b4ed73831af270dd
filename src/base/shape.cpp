#include "base/shape.h"

#include <algorithm>

#include "base/fail.h"

namespace fourlane {

Shape::Shape(std::initializer_list<size_t> sizes) {
  for (const size_t size : sizes) push_back(size);
}

void Shape::push_back(size_t size) {
  if (rank_ == max_rank) fail(ErrorCode::limit, "a tensor can have at most {} axes", max_rank);
  sizes_[rank_++] = size;
}

void Shape::append(const Shape& more) {
  for (const size_t size : more) push_back(size);
}

Shape Shape::part(size_t first, size_t last) const {
  Shape result;
  for (size_t axis = first; axis < last; ++axis) result.push_back(sizes_[axis]);
  return result;
}

size_t Shape::elements(size_t first, size_t last) const {
  size_t product = 1;
  for (size_t axis = first; axis < last; ++axis) product *= sizes_[axis];
  return product;
}

bool Shape::operator==(const Shape& other) const {
  if (rank_ != other.rank_) return false;
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (sizes_[axis] != other.sizes_[axis]) return false;
  }
  return true;
}

size_t checked_size(int64_t size) {
  if (size < 0) fail(ErrorCode::bad_shape, "an axis cannot have size {}", size);
  if (size > int64_t{max_elements}) {
    fail(ErrorCode::limit, "an axis of size {} is over the limit of {}", size, max_elements);
  }
  return static_cast<size_t>(size);
}

size_t byte_size(DataType type, const Shape& shape) {
  uint64_t bound = 1;
  for (const size_t size : shape) {
    bound *= std::clamp<uint64_t>(size, 1, uint64_t{max_elements} + 1);
    if (bound > max_elements) {
      fail(ErrorCode::limit, "shape {} is over the limit of {} elements", shape, max_elements);
    }
  }
  if (is_nibble(type)) return (shape.elements() + 1) / 2;
  const uint64_t bytes = uint64_t{shape.elements()} * size_of(type);
  if (bytes > SIZE_MAX) {
    fail(ErrorCode::limit, "{}{} takes {} bytes, over the limit of 4 GB", type, shape, bytes);
  }
  return static_cast<size_t>(bytes);
}

}  // namespace fourlane
