#include "onnx/tensor_reader.h"

#include <cstring>
#include <optional>

#include "base/engines.h"
#include "base/fail.h"
#include "graph/narrow_types.h"

namespace fourlane::onnx {
namespace {

enum Field : uint8_t {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  string_data = 6,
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
  return (elements * bits_of(type) + 7) / 8;
}

// That of the bytes that hold a tensor whose elements have 4 or 2 bits.
Shape packed_shape(DataType type, const Shape& shape) {
  const size_t in_a_byte = 8 / bits_of(type);
  return {(byte_size(type, shape) + in_a_byte - 1) / in_a_byte};
}

// Gives each element of `type` a byte. In `packed`, the first of a byte is in its low bits.
Tensor spread_out(const Tensor& packed, DataType type, const Shape& shape) {
  Tensor tensor(type, shape);
  const size_t bits = bits_of(type);
  const unsigned sign = is_signed_integer(type) ? 1u << (bits - 1) : 0;
  const auto* from = reinterpret_cast<const uint8_t*>(packed.data());
  size_t shift = 0;
  for (uint8_t& element : tensor.elements<uint8_t>()) {
    element = static_cast<uint8_t>(((*from >> shift & ((1u << bits) - 1)) ^ sign) - sign);
    shift = (shift + bits) % 8;
    if (shift == 0) ++from;
  }
  return tensor;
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

// ONNX allows strings neither as raw bytes nor in another file.
Tensor read_strings(Message in, const Shape& shape) {
  std::vector<std::string> texts;
  while (in.next()) {
    if (in.field() == string_data) texts.push_back(in.text());
  }
  if (texts.size() != byte_size(DataType::uint8, shape))
    fail(ErrorCode::bad_model, "the stored data does not fill a tensor of {}{}", "string", shape);
  return Tensor::of_strings(shape, texts);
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
  const DataType named = named_type(type_number);
  if (is_full_engine() && named == DataType::string) return read_strings({file, range}, shape);
  // Constants of 4-bit integers stay as the file packs them.
  const DataType type = is_nibble(named) ? named : value_type_from_onnx(type_number);
  const ExternalPlace place = read_external_place({file, range});
  // Such elements are read as the bytes that hold them, and are then spread out.
  const bool shares_bytes = is_full_engine() && is_narrow(type) && bits_of(type) < 8;
  const DataType stored_type = shares_bytes ? DataType::uint8 : type;
  const Shape& stored_shape = shares_bytes ? packed_shape(type, shape) : shape;
  Tensor tensor = place.is_used ? read_external(place, external_files, stored_type, stored_shape)
                                : read_elements(file, range, raw, stored_type, stored_shape);
  if (shares_bytes) return spread_out(tensor, type, shape);
  if (type == DataType::boolean) {
    for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor unpacked_tensor(const Tensor& tensor) {
  if (!is_nibble(tensor.type())) return tensor;
  return spread_out(tensor, unpacked(tensor.type()), tensor.shape());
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
  const size_t index_width = size_of(indices.type());
  if (!values || !is_signed_integer(indices.type()) || index_width == 0 ||
      indices.shape().elements() != uint64_t{count} * axes.rank()) {
    fail(ErrorCode::bad_model,
         "a sparse tensor needs a signed integer index for each of its values");
  }
  if (is_full_engine()) values = unpacked_tensor(values);
  if (is_nibble(values.type()))
    fail(ErrorCode::unsupported, "a sparse tensor of {}", values.type());
  const size_t width = size_of(values.type());
  Tensor dense(values.type(), shape);
  std::memset(dense.data(), 0, shape.elements() * width);
  const std::byte* next = indices.data();
  for (size_t i = 0; i < count; ++i) {
    size_t at = 0;
    for (const size_t size : axes) {
      // The low bytes come first, and the sign fills the others.
      int64_t index = static_cast<int8_t>(next[index_width - 1]) < 0 ? -1 : 0;
      std::memcpy(&index, next, index_width);
      next += index_width;
      if (static_cast<uint64_t>(index) >= size)
        fail(ErrorCode::bad_model, "index {} is outside {}", index, shape);
      at = at * size + static_cast<size_t>(index);
    }
    std::memcpy(dense.data() + at * width, values.data() + i * width, width);
  }
  // The copy owns its text.
  if (is_full_engine() && dense.type() == DataType::string) return Tensor(dense.view());
  return dense;
}

}  // namespace fourlane::onnx
