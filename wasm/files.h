// Files that JavaScript holds, which cross piece by piece.
#pragma once

#include "calls.h"

namespace fourlane::wasm {

// One of the ModelFiles of web/wasm/exports.ts.
class JavaScriptSource final : public ByteSource {
 public:
  explicit JavaScriptSource(const JsValue& files) : files_(files) {}

  // Makes this the source of a file of external data. Null if there is none of that name.
  ByteSource* open(const std::string& name) {
    number_ = files_.call("find", name).whole_number();
    return number_ != 0 ? this : nullptr;
  }

  uint64_t size() const override {
    return static_cast<uint64_t>(files_.call("size", number_).number());
  }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    files_.call("read", number_, offset, count, address_of(to));
  }
  void note_external_file(const std::string& name, uint64_t least_size) override {
    files_.call("expect", name, least_size);
  }

 private:
  JsValue files_;
  size_t number_ = 0;
};

// `pieces` is the Pieces of web/wasm/exports.ts.
inline ByteSink sink_to(const JsValue& pieces) {
  return [&pieces](std::span<const std::byte> bytes) {
    pieces.call("take", address_of(bytes.data()), bytes.size());
  };
}

}  // namespace fourlane::wasm
