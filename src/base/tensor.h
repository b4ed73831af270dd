#pragma once

#include <memory>
#include <span>

#include "buffer.h"
#include "data_type.h"
#include "shape.h"

namespace fourlane {

// Dense, row-major elements that belong to someone else.
struct TensorView {
  DataType type = DataType::unknown;
  Shape shape;
  const void* data = nullptr;
};

// Dense, row-major elements. Copies of a tensor share them.
class Tensor {
 public:
  Tensor() = default;
  // The elements are not initialized.
  Tensor(DataType type, const Shape& shape);
  // Copies the elements.
  explicit Tensor(const TensorView& view);
  Tensor(DataType type, const Shape& shape, std::shared_ptr<Buffer> buffer);

  // False for a default-constructed tensor.
  explicit operator bool() const { return buffer_ != nullptr; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::byte* data() const { return buffer_->data(); }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  TensorView view() const { return {type_, shape_, data()}; }

  // `Element` must be how type() is stored: uint16_t for half floats, and uint8_t for bool.
  template <class Element>
  std::span<Element> elements() const {
    return {reinterpret_cast<Element*>(data()), shape_.elements()};
  }

 private:
  DataType type_ = DataType::unknown;
  Shape shape_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace fourlane
