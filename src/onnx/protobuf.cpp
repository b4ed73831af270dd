#include "onnx/protobuf.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/fail.h"

namespace fourlane::onnx {
namespace {

constexpr size_t window_size = 16 * 1024;

[[noreturn]] void damaged(uint64_t offset, const char* cause) {
  fail(ErrorCode::bad_model, "the file is not ONNX, or is damaged: near byte {}, {}", offset,
       cause);
}

[[noreturn]] void overrun(const File& file, ByteRange rest, uint64_t needed) {
  if (rest.end != file.size() || needed > uint64_t{1} << 40) {
    damaged(rest.begin, "a field runs past the end of its message");
  }
  fail(ErrorCode::bad_model, "the file is cut short: it has {} bytes, but needs at least {}",
       file.size(), rest.begin + needed);
}

}  // namespace

File::File(ByteSource& source) : source_(source), size_(source.size()), window_(window_size) {}

void File::move_window(uint64_t offset) {
  window_range_ = {offset, std::min(size_, offset + window_size)};
  source_.read(offset, static_cast<size_t>(window_range_.size()),
               reinterpret_cast<std::byte*>(window_.data()));
}

void File::copy(ByteRange range, void* to) {
  const auto count = static_cast<size_t>(range.size());
  if (count == 0) return;
  if (range.begin >= window_range_.begin && range.end <= window_range_.end) {
    std::memcpy(to, &window_[static_cast<size_t>(range.begin - window_range_.begin)], count);
  } else {
    source_.read(range.begin, count, static_cast<std::byte*>(to));
  }
}

std::string File::text(ByteRange range) {
  constexpr uint64_t longest = 1 << 24;
  if (range.size() > longest) {
    fail(ErrorCode::limit, "a name of {} bytes is over the limit of {}", range.size(), longest);
  }
  std::string text(static_cast<size_t>(range.size()), '\0');
  copy(range, text.data());
  return text;
}

uint64_t Message::read_number(Wire wire) {
  const bool is_varint = wire == Wire::varint;
  const int digit_bits = is_varint ? 7 : 8;
  uint64_t bits = 0;
  for (int shift = 0; shift < (wire == Wire::fixed32 ? 32 : 64); shift += digit_bits) {
    if (rest_.size() == 0) overrun(file_, rest_, 1);
    const uint64_t byte = file_.byte_at(rest_.begin++);
    bits |= (is_varint ? byte & 0x7f : byte) << shift;
    if (is_varint && byte < 0x80) return bits;
  }
  if (is_varint) damaged(rest_.begin, "a number is too long");
  return bits;
}

bool Message::next() {
  if (rest_.size() == 0) return false;
  const uint64_t tag = read_number(Wire::varint);
  field_ = static_cast<uint32_t>(tag >> 3);
  wire_ = static_cast<Wire>(tag & 7);
  if (field_ == 0 || tag > UINT32_MAX || (wire_ > Wire::bytes && wire_ != Wire::fixed32)) {
    damaged(rest_.begin, "a field has no valid tag");
  }
  bits_ = read_number(wire_ == Wire::bytes ? Wire::varint : wire_);
  if (wire_ == Wire::bytes) {
    if (bits_ > rest_.size()) overrun(file_, rest_, bits_);
    rest_.begin += bits_;
  }
  return true;
}

void Message::expect(Wire wire) const {
  if (wire_ != wire) damaged(rest_.begin, "a field is of the wrong kind");
}

int64_t Message::integer() const {
  expect(Wire::varint);
  return static_cast<int64_t>(bits_);
}

float Message::real() const {
  expect(Wire::fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits_));
}

ByteRange Message::bytes() const {
  expect(Wire::bytes);
  return {rest_.begin - bits_, rest_.begin};
}

}  // namespace fourlane::onnx
