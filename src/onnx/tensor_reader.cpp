#include <cstring>

#include "base/fail.h"
#include "onnx/reader.h"

namespace fourlane::onnx {
namespace {

enum Field : uint8_t {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  data_location = 14,
};

// Where the elements are when they are not raw bytes.
Field typed_field(DataType type) {
  switch (type) {
    case DataType::float32: return float_data;
    case DataType::float64: return double_data;
    case DataType::int64: return int64_data;
    case DataType::uint32:
    case DataType::uint64: return uint64_data;
    default: return int32_data;
  }
}

// Returns how many elements the typed field has, and stores those that there is `room` for.
uint64_t read_typed(File& file, ByteRange range, DataType type, std::byte* to, size_t room) {
  const Field field = typed_field(type);
  const Wire wire = field == float_data    ? Wire::fixed32
                    : field == double_data ? Wire::fixed64
                                           : Wire::varint;
  const size_t width = size_of(type);
  uint64_t count = 0;
  for (Message in(file, range); in.next();) {
    if (in.field() != field) continue;
    if (wire != Wire::varint && in.wire() == Wire::bytes && in.bytes().size() == room * width) {
      file.copy(in.bytes(), to);
      count += room;
      continue;
    }
    in.for_each_number(wire, [&](uint64_t bits) {
      // The low bytes come first, as on every target.
      if (count < room) std::memcpy(to + count * width, &bits, width);
      ++count;
    });
  }
  return count;
}

}  // namespace

Tensor read_tensor(File& file, ByteRange range) {
  Shape shape;
  int64_t type_number = 0;
  ByteRange raw;
  for (Message in(file, range); in.next();) {
    if (in.field() == data_type) type_number = in.integer();
    if (in.field() == raw_data) raw = in.bytes();
    if (in.field() == data_location && in.integer() != 0) {
      fail(ErrorCode::unsupported, "weights in an external file");
    }
    if (in.field() != dims) continue;
    in.for_each_number(Wire::varint, [&](uint64_t bits) {
      const auto size = static_cast<int64_t>(bits);
      if (size < 0) fail(ErrorCode::bad_model, "a tensor has an axis of size {}", size);
      shape.push_back(checked_size(size));
    });
  }
  const DataType type = data_type_from_onnx(type_number);
  const size_t bytes = byte_size(type, shape);
  const auto wrong_size = [&] {
    fail(ErrorCode::bad_model, "the stored data does not fill a tensor of {}{}", type, shape);
  };
  // Checked before allocating: even a typed field takes a byte for each element.
  if (raw.size() > 0 ? raw.size() != bytes : shape.elements() > range.size()) wrong_size();

  Tensor tensor(type, shape);
  if (raw.size() > 0) {
    file.copy(raw, tensor.data());
  } else if (read_typed(file, range, type, tensor.data(), shape.elements()) != shape.elements()) {
    wrong_size();
  }
  if (type == DataType::boolean) {
    for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

}  // namespace fourlane::onnx
