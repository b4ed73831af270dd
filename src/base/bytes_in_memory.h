#pragma once

#include <cstring>

#include "byte_source.h"

namespace fourlane {

class BytesInMemory final : public ByteSource {
 public:
  explicit BytesInMemory(std::span<const std::byte> bytes) : bytes_(bytes) {}

  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    std::memcpy(to, bytes_.data() + offset, count);
  }

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace fourlane
