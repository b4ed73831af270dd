#include "containers.h"

#include <stdexcept>

#include "tensors.h"

namespace harness {
namespace {

using Bytes = std::span<const std::byte>;
using fourlane::Container;

// SequenceProto and OptionalProto have the same numbers for these.
enum Field : uint8_t { tensor_field = 3, sequence_field = 5 };

[[noreturn]] void refuse_file() {
  throw std::runtime_error("a .pb file is no sequence or optional");
}

uint64_t take_varint(Bytes& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint64_t>(rest.front());
    rest = rest.subspan(1);
    value |= (byte & 127) << shift;
    if (byte < 128) return value;
  }
  refuse_file();
}

// Each value of a field that holds messages.
std::vector<Bytes> messages_in(Bytes message, Field field) {
  enum Wire : uint8_t { varint = 0, with_length = 2 };
  std::vector<Bytes> found;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    const uint64_t number = take_varint(message);
    if (tag % 8 == varint) continue;
    if (tag % 8 != with_length || number > message.size()) refuse_file();
    if (tag / 8 == field) found.push_back(message.first(number));
    message = message.subspan(number);
  }
  return found;
}

}  // namespace

fourlane::ContainerView StoredContainer::view() const {
  fourlane::ContainerView view{.has_value = has_value};
  for (const fourlane::Tensor& tensor : tensors) view.tensors.push_back(tensor.view());
  return view;
}

StoredContainer read_container(const std::filesystem::path& path, Container container) {
  if (is_map(container)) throw std::runtime_error("a map cannot be read from " + path.string());
  const std::vector<std::byte> file = read_file(path);
  Bytes message = file;
  if (container == Container::optional_sequence) {
    const std::vector<Bytes> inside = messages_in(message, sequence_field);
    if (inside.empty()) return {.has_value = false};
    message = inside[0];
  }
  StoredContainer stored;
  for (const Bytes tensor : messages_in(message, tensor_field))
    stored.tensors.push_back(fourlane::unpacked(fourlane::read_onnx_tensor(tensor).tensor));
  stored.has_value = container != Container::optional || !stored.tensors.empty();
  return stored;
}

}  // namespace harness
