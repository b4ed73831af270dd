// The safetensors format: the length of a header, that header in JSON, and the tensors' bytes. A
// JSON library would add more to the download than all of training does.
#pragma once

#include <utility>
#include <vector>

#include "base/byte_source.h"
#include "base/tensor.h"

namespace fourlane::safetensors {

struct Entry {
  std::string name;
  // Such as "F32".
  std::string type;
  std::vector<int64_t> shape;
  // The offsets of its bytes. read_header() counts them from the start of the file.
  uint64_t begin = 0, end = 0;
};

struct Header {
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Entry> entries;
};

// The entries' offsets count from the end of the header.
void write_header(const Header& header, const ByteSink& sink);
// Throws `badCheckpoint` unless the file is whole, and holds nothing but its header and its
// tensors.
Header read_header(ByteSource& file);

}  // namespace fourlane::safetensors
