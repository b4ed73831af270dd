// Gives any bytes to each reader of ONNX.
#include "base/bytes_in_memory.h"
#include "tests/fuzz/fuzzer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fourlane;
  struct Weights final : ByteSource {
    uint64_t size() const override { return 4096; }
    void read(uint64_t offset, size_t count, std::byte* to) override {
      test::require(offset <= size() && count <= size() - offset, "a read is outside its file");
      std::fill_n(to, count, std::byte{1});
    }
  } weights;
  const ExternalData files = [&](const std::string& name) {
    test::require(!name.starts_with('/') && !name.starts_with("../"), "a name leaves the folder");
    return &weights;
  };
  const auto bytes = std::as_bytes(std::span(data, size));
  test::succeeds([&] { read_onnx_tensor(bytes); });
  test::succeeds([&] {
    BytesInMemory source(bytes);
    read_outline(source);
  });
  test::succeeds([&] {
    const Model model = Model::load(bytes, {.external_data = files, .threads = 1});
    const std::string text = model.describe();
    test::require(text.find('\x1b') == text.npos, "a name can steer a terminal");
    const GraphBuilder graph(bytes, files);
    graph.to_onnx({{"y", graph.value(model.outputs()[0].name)}}, [](auto) {});
  });
  return 0;
}
