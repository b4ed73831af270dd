// Skipped unless `npm test -- device` runs them, which fetches the models.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "tests/support/models.h"
#include "tests/support/split_session.h"

namespace fourlane::test {
namespace {

// Each list of primitives must all reach the device, and no others.
void check_splits(const char* path_variable, const std::vector<Tensor>& feeds,
                  std::initializer_list<Primitives> splits,
                  bool (*declines)(const Descriptor&) = nullptr) {
  const char* const path = std::getenv(path_variable);
  REQUIRE_MESSAGE(path != nullptr, path_variable, " must name the model's file");
  std::ifstream file(path, std::ios::binary);
  const std::string onnx(std::istreambuf_iterator<char>(file), {});

  Session alone(load_bytes(onnx));
  for (size_t i = 0; i < feeds.size(); ++i) alone.set_input(i, feeds[i].view());
  alone.run();
  const Tensor expected(alone.output(0));
  const auto [low, high] = std::ranges::minmax(expected.elements<float>());

  for (const Primitives& taken : splits) {
    TestDevice device(taken);
    device.declines = declines;
    SplitSession session(onnx, device);
    session.feed(feeds);
    const size_t pauses = session.run();
    const size_t cpu_steps = session.executor().plan().steps.size() - device.counts.dispatches;
    MESSAGE(device.counts.dispatches, " dispatches, ", cpu_steps, " steps on the CPU, ", pauses,
            " pauses");
    CHECK(device.dispatched == taken);
    const Tensor found(session.output(0));
    CHECK(found.shape() == expected.shape());
    CHECK_CLOSE(found.elements<float>(), to_doubles(expected.elements<float>()),
                {1e-5 * (high - low), 0});
  }
}

TEST_SUITE("real models" * doctest::skip()) {
  using enum Primitive;

  TEST_CASE("MobileNetV2 gives the same results when it is split") {
    check_splits("FOURLANE_MOBILENET_V2", {parse_tensor("float32[1,3,224,224]")},
                 {{copy, reduce, matmul}, {copy, convolution, reduce, matmul}});
    // This crosses over twice in each of the network's 17 blocks.
    check_splits(
        "FOURLANE_MOBILENET_V2", {parse_tensor("float32[1,3,224,224]")}, {{convolution}},
        [](const Descriptor& each) { return std::get<descriptor::Convolution>(each).groups > 1; });
  }

  TEST_CASE("MiniLM gives the same results when it is split") {
    // Two sentences, of which the second is padded.
    check_splits(
        "FOURLANE_MINILM",
        {parse_tensor("int64[2,7]:101,1037,4937,2003,6680,1012,102,101,7592,2088,102,0,0,0"),
         parse_tensor("int64[2,7]:1,1,1,1,1,1,1,1,1,1,1,0,0,0"),
         parse_tensor("int64[2,7]:0,0,0,0,1,1,1,0,0,0,0,0,0,0")},
        {{matmul},
         {elementwise, normalization, attention},
         {elementwise, matmul, normalization, attention, gather}});
  }
}

}  // namespace
}  // namespace fourlane::test
