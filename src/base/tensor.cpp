#include "base/tensor.h"

#include <cstring>
#include <new>

#include "base/engines.h"
#include "base/fail.h"

namespace fourlane {
namespace {

static_assert(sizeof(StringRef) == sizeof(void*), "size_of() counts on this.");

// The references, and after them the text that text_of(i) gives for each.
template <class TextOf>
std::shared_ptr<Buffer> string_buffer(const Shape& shape, TextOf text_of) {
  const size_t references = byte_size(DataType::string, shape);
  const size_t count = shape.elements();
  uint64_t bytes = references;
  for (size_t i = 0; i < count; ++i) bytes += StringRef::room_for(text_of(i).size());
  auto buffer = std::make_shared<Buffer>(bytes);
  auto* const strings = reinterpret_cast<StringRef*>(buffer->data());
  std::byte* room = buffer->data() + references;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view text = text_of(i);
    strings[i] = StringRef::at(room, text.size());
    text.copy(StringRef::text_in(room), text.size());
    room += StringRef::room_for(text.size());
  }
  return buffer;
}

}  // namespace

StringRef StringRef::at(std::byte* room, size_t size) {
  if (uint64_t{size} > UINT32_MAX)
    fail(ErrorCode::limit, "a string of {} bytes is over the limit of 4 GB", size);
  StringRef string;
  // The empty string has no other reference, which NonZero counts on.
  if (size > 0) string.size_ = new (room) uint32_t(static_cast<uint32_t>(size));
  return string;
}

Tensor::Tensor(DataType type, const Shape& shape)
    : Tensor(type, shape, std::make_shared<Buffer>(byte_size(type, shape))) {}

Tensor::Tensor(const TensorView& view) : Tensor(view.type, view.shape) {
  if (is_full_engine() && type_ == DataType::string) {
    const auto* const strings = static_cast<const StringRef*>(view.data);
    buffer_ = string_buffer(shape_, [=](size_t i) { return strings[i].text(); });
  } else if (buffer_->size() > 0) {
    std::memcpy(data(), view.data, buffer_->size());
  }
}

Tensor::Tensor(DataType type, const Shape& shape, std::shared_ptr<Buffer> buffer)
    : type_(type), shape_(shape), buffer_(std::move(buffer)) {}

Tensor Tensor::of_strings(const Shape& shape, const std::vector<std::string>& texts) {
  if (byte_size(DataType::uint8, shape) != texts.size())
    fail(ErrorCode::bad_shape, "{} strings do not make a tensor of shape {}", texts.size(), shape);
  return {DataType::string, shape,
          string_buffer(shape, [&](size_t i) { return std::string_view(texts[i]); })};
}

}  // namespace fourlane
