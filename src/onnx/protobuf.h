// The protobuf wire format, read through a small window so that weights are skipped, not loaded.
#pragma once

#include <string>
#include <vector>

#include "base/byte_source.h"

namespace fourlane::onnx {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
};

class File {
 public:
  explicit File(ByteSource& source);

  uint64_t size() const { return size_; }
  uint8_t byte_at(uint64_t offset) {
    if (offset < window_range_.begin || offset >= window_range_.end) move_window(offset);
    return window_[static_cast<size_t>(offset - window_range_.begin)];
  }
  // The range must lie within the file.
  void copy(ByteRange range, void* to);
  std::string text(ByteRange range);

 private:
  void move_window(uint64_t offset);

  ByteSource& source_;
  uint64_t size_;
  std::vector<uint8_t> window_;
  ByteRange window_range_;
};

enum class Wire : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

// Steps through the fields of one message. Whatever does not fit the format is `badModel`.
class Message {
 public:
  Message(File& file, ByteRange range) : file_(file), rest_(range) {}

  // Moves to the next field, or returns false at the end.
  bool next();
  uint32_t field() const { return field_; }
  Wire wire() const { return wire_; }

  int64_t integer() const;
  float real() const;
  ByteRange bytes() const;
  std::string text() const { return file_.text(bytes()); }
  Message message() const { return part(bytes()); }
  Message part(ByteRange range) const { return {file_, range}; }

  // Calls take(bits) for each number of a repeated field, whether it is packed or not.
  template <class Take>
  void for_each_number(Wire wire, Take take) const {
    if (wire_ == wire) return take(bits_);
    for (Message packed = message(); packed.rest_.size() > 0;) take(packed.read_number(wire));
  }

 private:
  uint64_t read_number(Wire wire);
  void expect(Wire wire) const;

  File& file_;
  ByteRange rest_;
  uint32_t field_ = 0;
  Wire wire_ = Wire::varint;
  uint64_t bits_ = 0;  // The number, or the length of the bytes that end at rest_.begin.
};

}  // namespace fourlane::onnx
