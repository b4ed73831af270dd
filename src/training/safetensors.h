// The safetensors format: the length of a header, that header in JSON, and the tensors' bytes. A
// JSON library would add more to the download than all of training does.
#pragma once

#include <utility>
#include <vector>

#include "fourlane.h"

namespace fourlane::safetensors {

struct Entry {
  std::string name;
  // Such as "F32".
  std::string type;
  std::vector<int64_t> shape;
  // The offsets of its bytes. read_header() counts them from the start of the file.
  uint64_t begin = 0, end = 0;
};

using Metadata = std::vector<std::pair<std::string, std::string>>;

struct Header {
  Metadata metadata;
  std::vector<Entry> entries;

  // Of the metadata. Empty if there is none.
  std::string_view setting(std::string_view key) const;
};

// For float32, float64 or uint64. `begin` is the offset of its bytes.
Entry entry_of(const NamedTensor& named, uint64_t begin);
std::span<const std::byte> bytes_of(const Tensor& tensor);

void write(const Metadata& metadata, std::span<const NamedTensor> tensors, const ByteSink& sink);
// Throws `badCheckpoint` unless the file is whole, and holds nothing but its header and its
// tensors.
Header read_header(ByteSource& file);

}  // namespace fourlane::safetensors
