#include "base/tensor.h"

#include <cstring>

namespace fourlane {

Tensor::Tensor(DataType type, const Shape& shape)
    : Tensor(type, shape, std::make_shared<Buffer>(byte_size(type, shape))) {}

Tensor::Tensor(const TensorView& view) : Tensor(view.type, view.shape) {
  if (buffer_->size() > 0) std::memcpy(data(), view.data, buffer_->size());
}

Tensor::Tensor(DataType type, const Shape& shape, std::shared_ptr<Buffer> buffer)
    : type_(type), shape_(shape), buffer_(std::move(buffer)) {}

}  // namespace fourlane
