#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane {

// A file that is read piece by piece, so that it never sits whole in the engine's memory.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t size() const = 0;
  // The range lies within size().
  virtual void read(uint64_t offset, size_t count, std::byte* to) = 0;
};

}  // namespace fourlane
