#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "buffer.h"
#include "data_type.h"
#include "shape.h"

namespace fourlane {

// An element of a string tensor. It refers to UTF-8 text that belongs to a Tensor or to a session,
// so equal texts may have different references. All zero bits are the empty string.
class StringRef {
 public:
  // The bytes that at() needs for a text of this size.
  static uint64_t room_for(uint64_t size) { return (sizeof(uint32_t) + size + 3) / 4 * 4; }
  // A string of `size` bytes in `room`, which is aligned to 4. Its bytes go to text_in(room).
  static StringRef at(std::byte* room, size_t size);
  static char* text_in(std::byte* room) { return reinterpret_cast<char*>(room) + sizeof(uint32_t); }

  std::string_view text() const {
    if (size_ == nullptr) return {};
    return {reinterpret_cast<const char*>(size_ + 1), *size_};
  }

 private:
  // The text follows its size.
  const uint32_t* size_ = nullptr;
};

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
  // Copies the elements, and the text of strings.
  explicit Tensor(const TensorView& view);
  Tensor(DataType type, const Shape& shape, std::shared_ptr<Buffer> buffer);
  // A string tensor with a copy of each text. Throws `badShape` unless they fill the shape.
  static Tensor of_strings(const Shape& shape, const std::vector<std::string>& texts);

  // False for a default-constructed tensor.
  explicit operator bool() const { return buffer_ != nullptr; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::byte* data() const { return buffer_->data(); }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  TensorView view() const { return {type_, shape_, data()}; }

  // `Element` must be how type() is stored: uint16_t for half floats, uint8_t for bool, and
  // StringRef for string.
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
