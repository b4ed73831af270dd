// Files that JavaScript holds, which cross piece by piece.
#pragma once

#include "calls.h"

namespace fourlane::wasm {

// One of the ModelFiles of web/wasm/exports.ts.
class JavaScriptSource final : public ByteSource {
 public:
  explicit JavaScriptSource(val files) : files_(std::move(files)) {}

  // Makes this the source of a file of external data. Null if there is none of that name.
  ByteSource* open(const std::string& name) {
    number_ = files_.call<size_t>("find", to_js(name));
    return number_ != 0 ? this : nullptr;
  }

  uint64_t size() const override {
    return static_cast<uint64_t>(files_.call<double>("size", number_));
  }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    files_.call<void>("read", number_, static_cast<double>(offset), count, address_of(to));
  }
  void note_external_file(const std::string& name, uint64_t least_size) override {
    files_.call<void>("expect", to_js(name), static_cast<double>(least_size));
  }

 private:
  val files_;
  size_t number_ = 0;
};

// `pieces` is the Pieces of web/wasm/exports.ts.
inline ByteSink sink_to(const val& pieces) {
  return [&pieces](std::span<const std::byte> bytes) {
    pieces.call<void>("take", address_of(bytes.data()), bytes.size());
  };
}

}  // namespace fourlane::wasm
