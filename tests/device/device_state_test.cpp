// States that stay on the test device from run to run.
#include <cstring>

#include "api/device_api.h"
#include "base/bytes_in_memory.h"
#include "tests/support/models.h"
#include "tests/support/test_device.h"

namespace fourlane::test {
namespace {

Model load_on(const std::shared_ptr<TestDevice>& device, std::string_view text) {
  const std::string onnx = write_onnx(text).bytes;
  BytesInMemory source(std::as_bytes(std::span(onnx)));
  return DeviceApi::load(source, {}, device);
}

void run(Session& session, TestDevice& device) {
  for (bool resumes = false; !DeviceApi::run(session, resumes); resumes = true) device.finish();
}

Tensor state_of(Session& session, size_t input, TestDevice& device) {
  if (const auto [buffer, place] = DeviceApi::device_state(session, input); !place.empty()) {
    const std::unique_ptr<Readback> readback = device.read(*buffer, place.size());
    device.finish();
    REQUIRE(readback->take(place.data()));
  }
  return Tensor(session.state(input));
}

void check_same(const Tensor& found, const Tensor& expected) {
  REQUIRE(found.shape() == expected.shape());
  CHECK_CLOSE(found.elements<float>(), to_doubles(expected.elements<float>()), {1e-5, 0});
}

// A token adds 16 KB to each cache, so they outgrow their first buffers.
const char* const decoder =
    "opset 23; input x float32[1,2,1,2048]; input k float32[1,2,0,2048]; "
    "input v float32[1,2,0,2048]; n = Neg x; y k2 v2 = Attention x x n _ k v is_causal=1";
const Carry caches[] = {{1, 1}, {2, 2}};

// Decodes on the device and on the CPU alike, and calls before(token) ahead of each token.
void check_decoding(const std::shared_ptr<TestDevice>& device,
                    const std::function<void(int)>& before) {
  Session alone(load_text(decoder), {}, caches);
  Session split(load_on(device, decoder), {}, caches);
  for (Session* session : {&alone, &split}) {
    for (const size_t i : {1, 2}) session->set_input(i, parse_tensor("float32[1,2,0,2048]").view());
  }
  for (int token = 0; token < 24; ++token) {
    CAPTURE(token);
    before(token);
    const Tensor x = parse_tensor("float32[1,2,1,2048]~" + std::to_string(token));
    for (Session* session : {&alone, &split}) session->set_input(0, x.view());
    alone.run();
    run(split, *device);
    check_same(Tensor(split.output(0)), Tensor(alone.output(0)));
  }
  before(24);
  check_same(state_of(split, 2, *device), Tensor(alone.state(2)));
}

TEST_CASE("a key-value cache grows on the device, and never crosses over") {
  const auto device = std::make_shared<TestDevice>(all_primitives());
  check_decoding(device, [&](int tokens) {
    CHECK_EQ(device->counts.writes, tokens);
    CHECK_EQ(device->counts.reads, tokens);
  });
}

TEST_CASE("a cache follows its readers from the device to the CPU and back") {
  const auto device = std::make_shared<TestDevice>(all_primitives());
  check_decoding(device, [&](int token) {
    const Primitive turned_down[] = {Primitive::none, Primitive::copy, Primitive::attention};
    device->declines = [primitive = turned_down[token / 2 % 3]](const Descriptor& each) {
      return primitive_of(each) == primitive;
    };
  });
}

struct NarrowDevice final : TestDevice {
  using TestDevice::TestDevice;

  size_t largest_buffer() const override { return 200'000; }
  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override {
    REQUIRE_LE(bytes, largest_buffer());
    return TestDevice::allocate(bytes);
  }
};

TEST_CASE("a cache that outgrows the device's buffers goes on on the CPU") {
  const auto device = std::make_shared<NarrowDevice>(all_primitives());
  check_decoding(device, [](int /*token*/) {});
  CHECK(device->cpu_nodes.find("Attention")->second == CpuReason::declined);
}

TEST_CASE("states that swap places keep their values") {
  const auto device = std::make_shared<TestDevice>(all_primitives());
  const Carry pairs[] = {{1, 0}, {2, 1}};
  Session session(load_on(device,
                          "input a [1.0]; input b [1.0]; s = Add a b; y = Neg s; "
                          "c = Identity b; return y c s"),
                  {}, pairs);
  for (const size_t i : {0, 1}) session.set_input(i, parse_tensor("[1.0]").view());
  for (int i = 0; i < 6; ++i) run(session, *device);
  CHECK_EQ(to_text(state_of(session, 0, *device).view()), "float32[1]:13");
  CHECK_EQ(to_text(state_of(session, 1, *device).view()), "float32[1]:21");
}

TEST_CASE("a model that leaves its device gets the CPU's rewrites") {
  const char* const text = "input x float32[1,16,6,6]; constant w float32[16,16,3,3]; Conv x w";
  Model model = load_on(std::make_shared<TestDevice>(all_primitives()), text);
  CHECK_NE(model.describe(), load_text(text).describe());
  DeviceApi::leave_device(model);
  CHECK_EQ(model.describe(), load_text(text).describe());
}

}  // namespace
}  // namespace fourlane::test
