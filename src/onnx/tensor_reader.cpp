#include "onnx/tensor_reader.h"

#include <cstring>
#include <optional>

#include "base/fail.h"

namespace fourlane::onnx {
namespace {

enum Field : uint8_t {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};
enum SparseField : uint8_t { sparse_values = 1, sparse_indices, sparse_dims };

// Where a tensor lies in another file.
struct ExternalPlace {
  bool is_used = false;
  std::string file;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

uint64_t parse_count(const std::string& digits, const std::string& key) {
  constexpr size_t most_digits = 18;
  if (digits.empty() || digits.size() > most_digits ||
      digits.find_first_not_of("0123456789") != digits.npos) {
    fail(ErrorCode::bad_model, "the {} of external data must be a count of bytes, but is {}", key,
         Quoted{digits});
  }
  uint64_t count = 0;
  for (const char digit : digits) count = count * 10 + (digit - '0');
  return count;
}

ExternalPlace read_external_place(Message in) {
  enum EntryField : uint8_t { key_field = 1, value_field };
  ExternalPlace place;
  while (in.next()) {
    if (in.field() == data_location) place.is_used = in.integer() != 0;
    if (in.field() != external_data) continue;
    std::string key;
    std::string value;
    for (Message entry = in.message(); entry.next();) {
      if (entry.field() == key_field) key = entry.text();
      if (entry.field() == value_field) value = entry.text();
    }
    if (key == "location") place.file = value;
    if (key == "offset") place.offset = parse_count(value, key);
    if (key == "length") place.length = parse_count(value, key);
  }
  return place;
}

// A model may name only what lies in its own folder, on any system and as a URL.
void check_stays_in_folder(const std::string& file) {
  std::string path = "/" + file + "/";
  for (char& letter : path) letter = letter == '\\' ? '/' : letter;
  if (path.find("//") != path.npos || path.find("/../") != path.npos ||
      path.find(':') != path.npos || path.find('\0') != path.npos) {
    fail(ErrorCode::bad_model, "external data must lie in the model's folder, but is at {}",
         Quoted{file});
  }
}

// By the type and the shape. These are checked only when the tensor is read, which it may never be.
uint64_t declared_bytes(Message in) {
  uint64_t elements = 1;
  DataType type = DataType::unknown;
  while (in.next()) {
    if (in.field() == data_type) type = named_type(in.integer());
    if (in.field() == dims)
      in.for_each_number(Wire::varint, [&](uint64_t size) { elements *= size; });
  }
  return is_nibble(type) ? (elements + 1) / 2 : elements * size_of(type);
}

Tensor read_external(const ExternalPlace& place, const ExternalData& files, DataType type,
                     const Shape& shape) {
  ByteSource* const source = files ? files(place.file) : nullptr;
  if (source == nullptr) fail(ErrorCode::bad_model, "its data is in {}", Quoted{place.file});
  const size_t bytes = byte_size(type, shape);
  // A length of 0 stands for none.
  if (const uint64_t length = place.length.value_or(0); length != 0 && length != bytes) {
    fail(ErrorCode::bad_model, "{} bytes of external data do not make a tensor of {}{}", length,
         type, shape);
  }
  if (place.offset + bytes > source->size()) {
    fail(ErrorCode::bad_model, "it ends at byte {} of {}, which has only {} and may be cut short",
         place.offset + bytes, Quoted{place.file}, source->size());
  }
  Tensor tensor(type, shape);
  if (bytes > 0) source->read(place.offset, bytes, tensor.data());
  return tensor;
}

void append_sizes(const Message& in, Shape& shape) {
  in.for_each_number(Wire::varint, [&](uint64_t bits) {
    const auto size = static_cast<int64_t>(bits);
    if (size < 0) fail(ErrorCode::bad_model, "a tensor has an axis of size {}", size);
    shape.push_back(checked_size(size));
  });
}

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

Tensor read_elements(File& file, ByteRange range, ByteRange raw, DataType type,
                     const Shape& shape) {
  const size_t bytes = byte_size(type, shape);
  // An entry of a typed field holds two elements of 4 bits.
  const size_t entries = is_nibble(type) ? bytes : shape.elements();
  const auto wrong_size = [&] {
    fail(ErrorCode::bad_model, "the stored data does not fill a tensor of {}{}", type, shape);
  };
  // Checked before allocating: even a typed field takes a byte for each element.
  if (raw.size() > 0 ? raw.size() != bytes : entries > range.size()) wrong_size();

  Tensor tensor(type, shape);
  if (raw.size() > 0) {
    file.copy(raw, tensor.data());
  } else if (read_typed(file, range, is_nibble(type) ? DataType::uint8 : type, tensor.data(),
                        entries) != entries) {
    wrong_size();
  }
  return tensor;
}

}  // namespace

std::string scan_tensor(Message in, bool is_sparse, ExternalFiles& external_files) {
  if (!is_sparse) {
    if (const ExternalPlace place = read_external_place(in); place.is_used) {
      check_stays_in_folder(place.file);
      external_files.add(place.file, {place.offset, place.offset + declared_bytes(in)});
    }
  }
  std::string found;
  while (in.next()) {
    if (!is_sparse && in.field() == name) found = in.text();
    if (is_sparse && in.field() == sparse_values) {
      found = scan_tensor(in.message(), false, external_files);
    }
    if (is_sparse && in.field() == sparse_indices) scan_tensor(in.message(), false, external_files);
  }
  return found;
}

Tensor read_tensor(File& file, ByteRange range, const ExternalData& external_files) {
  Shape shape;
  int64_t type_number = 0;
  ByteRange raw;
  for (Message in(file, range); in.next();) {
    if (in.field() == data_type) type_number = in.integer();
    if (in.field() == raw_data) raw = in.bytes();
    if (in.field() == dims) append_sizes(in, shape);
  }
  const bool has_4_bits = type_number == static_cast<int64_t>(DataType::uint4) ||
                          type_number == static_cast<int64_t>(DataType::int4);
  const DataType type =
      has_4_bits ? static_cast<DataType>(type_number) : data_type_from_onnx(type_number);
  const ExternalPlace place = read_external_place({file, range});
  Tensor tensor = place.is_used ? read_external(place, external_files, type, shape)
                                : read_elements(file, range, raw, type, shape);
  if (type == DataType::boolean) {
    for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor read_sparse_tensor(File& file, ByteRange range, const ExternalData& external_files) {
  Shape shape;
  Tensor values;
  Tensor indices;
  for (Message in(file, range); in.next();) {
    if (in.field() == sparse_values) values = read_tensor(file, in.bytes(), external_files);
    if (in.field() == sparse_indices) indices = read_tensor(file, in.bytes(), external_files);
    if (in.field() == sparse_dims) append_sizes(in, shape);
  }
  // Each value has one flat index, or one for each axis.
  const size_t count = values.shape().elements();
  const Shape axes = indices.shape().rank() == 2 ? shape : Shape{byte_size(DataType::uint8, shape)};
  if (!values || indices.type() != DataType::int64 ||
      indices.shape().elements() != uint64_t{count} * axes.rank()) {
    fail(ErrorCode::bad_model, "a sparse tensor needs an int64 index for each of its values");
  }
  if (is_nibble(values.type()))
    fail(ErrorCode::unsupported, "a sparse tensor of {}", values.type());
  const size_t width = size_of(values.type());
  Tensor dense(values.type(), shape);
  std::memset(dense.data(), 0, shape.elements() * width);
  const uint64_t* index = indices.elements<uint64_t>().data();
  for (size_t i = 0; i < count; ++i) {
    size_t at = 0;
    for (const size_t size : axes) {
      if (*index >= size) fail(ErrorCode::bad_model, "index {} is outside {}", *index, shape);
      at = at * size + static_cast<size_t>(*index++);
    }
    std::memcpy(dense.data() + at * width, values.data() + i * width, width);
  }
  return dense;
}

}  // namespace fourlane::onnx
