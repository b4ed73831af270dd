#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace fourlane {

// A file that is read piece by piece, so that it never sits whole in the engine's memory.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t size() const = 0;
  // The range lies within size().
  virtual void read(uint64_t offset, size_t count, std::byte* to) = 0;
  // The source of a model is told how long each file of its external data must at least be, before
  // that file is asked for. This is for a host that downloads it.
  virtual void note_external_file(const std::string& /*name*/, uint64_t /*least_size*/) {}
};

// Takes a file piece by piece, for the same reason.
using ByteSink = std::function<void(std::span<const std::byte>)>;

// Gives the file that a model names for its weights, or null if there is none. The name is a path
// that stays inside the model's folder. It is asked for anew for each tensor, and the result is
// used only until the next call.
using ExternalData = std::function<ByteSource*(const std::string& name)>;

}  // namespace fourlane
