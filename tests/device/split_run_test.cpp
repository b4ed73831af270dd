// Runs that are split between the test device and the CPU. Each model of check_gives() and
// check_close() runs that way too, with every primitive on the device.
#include <algorithm>

#include "tests/support/models.h"
#include "tests/support/random_graph.h"
#include "tests/support/split_session.h"

namespace fourlane::test {
namespace {

std::vector<Tensor> tensors(std::string_view text) {
  std::vector<Tensor> all;
  for (const std::string& each : split(text, " ")) all.push_back(parse_tensor(each));
  return all;
}

// The first output, or the error.
std::string run(SplitSession& session, std::string_view feeds) {
  session.feed(tensors(feeds));
  const std::string error = error_of([&] { session.run(); });
  return error == "no error" ? to_text(session.output(0)) : error;
}

// A model on a device of its own.
struct Split {
  TestDevice device;
  SplitSession session;

  explicit Split(std::string_view model, const Primitives& taken = all_primitives())
      : device(taken), session(write_onnx(model).bytes, device) {
    session.feed(write_onnx(model).feeds);
  }

  // What one more run asks of the device.
  std::string cost_of_run() {
    device.counts = {};
    const size_t pauses = session.run();
    return std::to_string(device.counts.writes) + " writes, " +
           std::to_string(device.counts.dispatches) + " dispatches, " +
           std::to_string(device.counts.reads) + " reads, " + std::to_string(pauses) + " pauses";
  }
};

TEST_CASE("random graphs give the same results, whichever primitives the device takes") {
  Primitives dispatched;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const std::string model = random_graph(seed);
    INFO(model);
    const OnnxFile file = write_onnx(model);
    Session alone(load_bytes(file.bytes));
    alone.set_input(0, file.feeds[0].view());
    alone.run();

    const std::vector<uint8_t> coins = random_bytes(all_primitives().size() + 1, seed);
    Primitives taken = all_primitives();
    std::erase_if(taken, [&](Primitive each) { return coins[static_cast<size_t>(each)] < 100; });
    Split split(model, taken);
    // The second run meets the buffers that the first has left.
    for (int round = 0; round < 2; ++round) {
      split.session.run();
      for (size_t i = 0; i < alone.output_count(); ++i) {
        const Tensor expected(alone.output(i));
        const auto [low, high] = std::ranges::minmax(expected.elements<float>());
        CHECK_CLOSE(Tensor(split.session.output(i)).elements<float>(),
                    to_doubles(expected.elements<float>()), {1e-4 * (high - low), 0});
      }
    }
    dispatched.merge(split.device.dispatched);
  }
  CHECK_GE(dispatched.size(), 8);
}

TEST_CASE("each primitive reaches the device as one descriptor") {
  const std::pair<Primitive, const char*> cases[] = {
      {Primitive::copy, "input x float32[2,3]; Transpose x"},
      {Primitive::elementwise,
       "input x float32[50,50]; a = Mul x float32[50]; t = Tanh a; Sub 1.0 t"},
      {Primitive::reduce, "input x float32[2,3]; ReduceMax x [1]"},
      {Primitive::matmul,
       "input x float32[2,3]; p = MatMul x float32[3,4]; b = Add p float32[4]; Tanh b"},
      {Primitive::convolution,
       "input x float32[1,1,5]; c = Conv x float32[1,1,3] pads=[1,1]; Relu c"},
      {Primitive::pooling, "input x float32[1,1,4,4]; MaxPool x kernel_shape=[2,2]"},
      {Primitive::softmax, "input x float32[2,3]; LogSoftmax x"},
      {Primitive::normalization, "input x float32[2,3]; LayerNormalization x float32[3]"},
      {Primitive::attention, "opset 23; input x float32[1,2,3,4]; Attention x x x is_causal=1"},
      {Primitive::gather, "input i int64[2]:2,0; Gather float32[3,2] i"},
      {Primitive::resize, "input x float32[1,1,1,4]; Resize x _ [1.0,1,1,2] mode=linear"},
      {Primitive::block_matmul,
       "input x float32[1,32]; com.microsoft:MatMulNBits x uint8[2,1,16] float32[2] K=32 N=2 "
       "block_size=32"},
      {Primitive::pointwise, "input x float32[2,3]; input c bool[3]:1,0,1; Where c x 2.0"},
      {Primitive::dynamic_quantization,
       "input x float32[2,3]; q s z = DynamicQuantizeLinear x; DequantizeLinear q s z"},
      {Primitive::integer_matmul,
       "input x uint8[2,3]; p = MatMulInteger x int8[3,4] uint8[]:7; Cast p to=1"},
      {Primitive::integer_convolution,
       "input x uint8[1,1,5]; p = ConvInteger x uint8[1,1,3] uint8[]:7 pads=[1,1]; Cast p to=1"},
      {Primitive::quantized_softmax,
       "input x uint8[2,3]; d = DequantizeLinear x 0.0625; s = Softmax d; "
       "q = QuantizeLinear s 0.00390625; Cast q to=1"},
      {Primitive::rotary,
       "opset 23; input x float32[1,2,3,4]; RotaryEmbedding x float32[5,2] float32[5,2]~1 "
       "int64[1,3]:4,0,2"},
      {Primitive::loss, "input x float32[2,3]; NegativeLogLikelihoodLoss x int64[2]:2,0"},
  };
  CHECK_EQ(std::size(cases), all_primitives().size());
  for (const auto& [primitive, text] : cases) {
    const std::string model = text;
    INFO(model);
    Split split(model, {primitive});
    split.session.run();
    CHECK(split.device.dispatched == Primitives{primitive});
    CHECK_EQ(split.device.counts.dispatches, 1);
    Split alone(model, {});
    alone.session.run();
    CHECK_CLOSE(Tensor(split.session.output(0)).elements<float>(),
                to_doubles(Tensor(alone.session.output(0)).elements<float>()), {1e-5, 1e-5});
  }
}

TEST_CASE("a tensor crosses over only where the other side reads it") {
  const auto cost = [](const std::string& nodes, const Primitives& taken = all_primitives()) {
    Split split("input x float32[2,3]; " + nodes, taken);
    split.session.run();
    return split.cost_of_run();
  };
  CHECK_EQ(cost("a = Softmax x; b = Reshape a [3,2]; Softmax b"),
           "1 writes, 2 dispatches, 1 reads, 1 pauses");
  CHECK_EQ(cost("a = Softmax x; b = Tan a; Softmax b"),
           "2 writes, 2 dispatches, 2 reads, 2 pauses");
  CHECK_EQ(cost("Softmax x", {}), "0 writes, 0 dispatches, 0 reads, 0 pauses");
  // Once over, it serves every reader there.
  CHECK_EQ(cost("a = Softmax x; b = Tan a; c = Atan a; d = LogSoftmax a; return b c d"),
           "1 writes, 2 dispatches, 2 reads, 2 pauses");
  // The outputs come back together.
  CHECK_EQ(cost("a = Softmax x; b = LogSoftmax x; return a b"),
           "1 writes, 2 dispatches, 2 reads, 1 pauses");
  // Shape arithmetic is the planner's.
  CHECK_EQ(cost("a = Softmax x; s = Shape a; r = Gather s [1,0]; b = Reshape a r; Softmax b"),
           "1 writes, 2 dispatches, 1 reads, 1 pauses");
  // The CPU checks indices without the data that they pick from.
  CHECK_EQ(cost("input i int64[2]:1,0; a = Softmax x; Gather a i"),
           "2 writes, 2 dispatches, 1 reads, 1 pauses");
}

TEST_CASE("weights are uploaded once, and a run that finds its plan prepares nothing") {
  Split split("input x float32[2,3]; p = MatMul x float32[3,4]; Softmax p");
  CHECK_EQ(split.cost_of_run(), "2 writes, 2 dispatches, 1 reads, 1 pauses");
  CHECK_EQ(split.cost_of_run(), "1 writes, 2 dispatches, 1 reads, 1 pauses");
  CHECK_EQ(split.device.counts.allocations, 0);
  CHECK_EQ(split.device.counts.preparations, 0);
  split.session.feed(tensors("float32[5,3]"));
  CHECK_EQ(split.cost_of_run(), "1 writes, 2 dispatches, 1 reads, 1 pauses");
  CHECK_EQ(split.device.counts.preparations, 2);
}

TEST_CASE("a chain needs buffers only for the tensors that are alive at once") {
  // Smaller tensors get more buffers, so that their kernels need not wait for each other.
  std::string model = "input v0 float32[512,512]";
  for (int i = 0; i < 10; ++i)
    model += "; v" + std::to_string(i + 1) + " = Transpose v" + std::to_string(i);
  Split split(model);
  CHECK_EQ(split.cost_of_run(), "1 writes, 10 dispatches, 1 reads, 1 pauses");
  // The input's, and two that take turns.
  CHECK_EQ(split.device.counts.allocations, 3);
}

TEST_CASE("a paused run does nothing until its bytes arrive, and a new run may replace it") {
  Split split("input x [-1.0,2]; n = Neg x; s = Tan n; Abs s");
  Executor& executor = split.session.executor();
  executor.run();
  for (int i = 0; i < 3; ++i) {
    REQUIRE(executor.is_paused());
    executor.resume();
  }
  CHECK_EQ(split.device.counts.dispatches, 1);
  CHECK_EQ(run(split.session, "[0.0,1]"), "float32[2]:0,1.55741");
  executor.resume();
  CHECK_EQ(split.device.counts.dispatches, 3);
}

TEST_CASE("branches follow conditions that the device computes, whichever path came before") {
  const char* const model = R"(
      input x float32[2]
      doubled = Add x x
      total = ReduceSum doubled
      positive = Greater total 0.0
      chosen = If positive then_branch={
        squared = Mul doubled doubled
        large = ReduceMax squared
        is_large = Greater large 50.0
        t = If is_large then_branch={ a = Expand squared [300,2]; b = ReduceSum a keepdims=0 } else_branch={ c = Neg squared }
      } else_branch={ return doubled }
      Sub chosen x)";
  const std::pair<const char*, const char*> runs[] = {{"[1.0,2]", "float32[2]:-5,-18"},
                                                      {"[1.0,5]", "float32[2]:31199,31195"},
                                                      {"[-1.0,-2]", "float32[2]:-1,-2"}};
  for (int order = 0; order < 81; ++order) {
    CAPTURE(order);
    Split split(model);
    for (const int place : {1, 3, 9, 27}) {
      const auto& [feed, result] = runs[order / place % 3];
      CHECK_EQ(run(split.session, feed), result);
    }
  }
}

TEST_CASE("planning that pauses does not repeat the work before the pause") {
  Split split(
      "input x float32[4]; input s [2.0,2]; n = Neg x; a = Abs s; shape = Cast a to=7; "
      "r = Reshape n shape; t = ReduceMin a; end = Cast t to=7; Slice r [1] end [1]");
  const std::string first = split.cost_of_run();
  CHECK_EQ(first, "2 writes, 4 dispatches, 3 reads, 3 pauses");
  CHECK_EQ(split.cost_of_run(), first);
  CHECK_EQ(run(split.session, "[1.0,2,3,4] [-2.0,2]"), "float32[2,1]:-2,-4");
  CHECK_EQ(run(split.session, "[1.0,2,3,4] [1.0,4]"), "float32[1,0]");
  check_mentions(run(split.session, "[1.0,2,3,4] [3.0,1]"), R"(badShape: Reshape node "r")");
  CHECK_EQ(run(split.session, "[5.0,6,7,8] [2.0,2]"), "float32[2,1]:-6,-8");
}

TEST_CASE("a loop reads what the device has computed") {
  Split split(
      "input x [1.0,2]; n = Neg x; d = Add x x; "
      "l = Loop 3 _ n body={ takes i c a; b = Add a d; return c b }; Neg l");
  CHECK_EQ(run(split.session, "[1.0,2]"), "float32[2]:-5,-10");
  CHECK_EQ(run(split.session, "[2.0,3]"), "float32[2]:-10,-15");
}

struct SmallDevice : TestDevice {
  using TestDevice::TestDevice;

  bool is_full = false;

  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override {
    if (is_full) throw Error(ErrorCode::out_of_memory, "the device is full");
    return TestDevice::allocate(bytes);
  }
};

const char* const product = "input x float32[1,2]; p = MatMul x float32[2,2]:1,2,3,4; Relu p";

TEST_CASE("a descriptor that the device turns down runs on the CPU") {
  TestDevice device(all_primitives());
  device.declines = [](const Descriptor& /*any*/) { return true; };
  SplitSession session(write_onnx(product).bytes, device);
  CHECK_EQ(run(session, "float32[1,2]:-2,1"), "float32[1,2]:1,0");
  CHECK_EQ(device.counts.allocations, 0);
}

TEST_CASE("an error of the device or of a step ends the run, and the next one works") {
  SmallDevice device(all_primitives());
  SplitSession session(write_onnx(product).bytes, device);
  for (const char* const x : {"float32[1,2]:-2,1", "float32[2,2]:-2,1,1,0"}) {
    device.is_full = true;
    check_mentions(run(session, x), "outOfMemory...the device is full");
    CHECK_FALSE(session.executor().is_paused());
    device.is_full = false;
    check_mentions(run(session, x), "float32[...,2]:1,0");
  }

  Split split("input x [1.0,0]; a = Abs x; i = Cast a to=7; Gather [10.0,20] i");
  check_mentions(run(split.session, "[1.0,2]"), "badIndex...index 2 is outside");
  CHECK_FALSE(split.session.executor().is_paused());
  CHECK_EQ(run(split.session, "[-1.0,0]"), "float32[2]:20,10");
}

}  // namespace
}  // namespace fourlane::test
