#include <thread>

#include "base/thread_pool.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

std::string bytes_of_run(const OnnxFile& file, const Model& model) {
  Session session(model);
  for (size_t i = 0; i < file.feeds.size(); ++i) session.set_input(i, file.feeds[i].view());
  session.run();
  const TensorView y = session.output(0);
  return {static_cast<const char*>(y.data), byte_size(y.type, y.shape)};
}

// Each is large enough to be split.
const char* const split_steps[] = {
    "input x float32[133,70]; p = MatMul x float32[70,50]; a = Add p float32[50]; Gelu a",
    "input x float32[5,300]; p = MatMul x float32[300,333]; Tanh p",
    R"(input x float32[7,30,40]
       input z float32[7,50,40]
       t = Transpose z perm=[0,2,1]
       MatMul x t)",
    "input x float32[2,6,41,37]; Conv x float32[10,3,3,3] group=2 strides=[2,1] pads=[1,1,1,1]",
    R"(input x float32[2,12,41,37]
       c = Conv x float32[12,1,3,3] group=12
       MaxPool c kernel_shape=[3,3])",
    "input x float32[1,32,20,20]; Conv x float32[32,32,3,3]",
    "input x float32[1,16,130,140]; Conv x float32[16,16,3,3]",
    "input x float32[1,16,30,30]; ConvTranspose x float32[16,12,2,2] strides=[2,2]",
    "input x float32[1,16,30,30]; ConvTranspose x float32[16,40,3,3]",
    "input x float32[2,3,50,16]; Attention x x x is_causal=1",
    "input x float32[301,333]; a = Add x float32[333]; b = Softmax a; LayerNormalization b",
    "input x float32[301,333]; d = Exp x; e = Mul d x; f = Transpose e; ReduceSum f [1]",
    "input x float32[90,200,2]; a = Resize x _ [2.0,1,1]; Resize a _ [1.0,1.5,1] mode=linear",
    "input x float32[60,60]; a = Mul x 9.0; i = Cast a to=6; MatMul i i",
    "input x uint8[133,70]; MatMulInteger x int8[70,50] uint8[]:3 int8[50]",
    "input x float32[3,300]; com.microsoft:DynamicQuantizeMatMul x int8[300,999] float32[999]",
    "input x uint8[2,6,41,37]; ConvInteger x int8[10,3,3,3] uint8[]:7 group=2 pads=[1,1,1,1]",
    "input x int8[2,12,41,37]; ConvInteger x int8[12,1,3,3] int8[]:7 group=12 pads=[1,1,1,1]",
    "input x uint8[2,12,61,37]; MaxPool x kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1]",
    "input x uint8[301,333]; com.microsoft:QLinearAdd x 0.1 _ x 0.2 uint8[]:9 0.3",
    "input x float32[1,320]; com.microsoft:MatMulNBits x uint8[999,10,16] float32[9990] K=320 "
    "N=999 block_size=32",
    "input x float32[9,320]; com.microsoft:MatMulNBits x uint8[999,10,16] float32[9990] K=320 "
    "N=999 block_size=32",
    "input x float32[2,320]; com.microsoft:MatMulNBits x uint8[999,10,8] float32[9990] K=320 "
    "N=999 block_size=32 bits=2",
    "input x float32[9,320]; com.microsoft:MatMulBnb4 x uint8[159840] float32[9990] K=320 N=999 "
    "block_size=32 quant_type=1",
    "input x float32[9,320]; com.microsoft:QMoE x float32[9,2] uint8[2,400,160] float32[2,400] _ "
    "uint8[2,320,200] float32[2,320]",
    "input x float32[2,20,128]; com.microsoft:LinearAttention x x x update_rule=linear "
    "q_num_heads=4 kv_num_heads=4",
    "input x float32[2,300,90]; com.microsoft:CausalConvWithState x float32[300,1,4]",
    "input q float32[2,6,1,16]; input k float32[2,2,400,16]; Attention q k k",
    "input x float32[2,300]; input w float32[300,333]; MatMul x w",
    "input x float32[2,300]; input w float32[333,300]; Gemm x w transB=1",
    "input x float32[3000,40]; input w float32[40]; MatMul x w",
    "input x float32[1,515]; input w float32[515,600]; MatMul x w",
    "input x float32[5,7,999]; QuantizeLinear x float32[7] int8[7]",
    "input x float32[3000,3,3]; MatMul x x",
    "input x float32[9,300]; a = Cast x to=11; b = Cast float32[300,97] to=11; MatMul a b",
};

TEST_CASE("threads give the same bits as one thread") {
  for (const char* model : split_steps) {
    INFO(model);
    const OnnxFile file = write_onnx(model);
    const std::string expected = bytes_of_run(file, load_bytes(file.bytes, {.threads = 1}));
    for (const size_t threads : {2, 3})
      CHECK(bool(bytes_of_run(file, load_bytes(file.bytes, {.threads = threads})) == expected));
  }
}

TEST_CASE("threads: sessions that run at once share a pool") {
  const OnnxFile file = write_onnx(split_steps[5]);
  const Model model = load_bytes(file.bytes, {.threads = 2});
  const std::string expected = bytes_of_run(file, model);
  std::atomic<int> matches = 0;
  const auto work = [&] {
    for (int i = 0; i < 10; ++i) matches += bytes_of_run(file, model) == expected ? 1 : 0;
  };
  std::thread other(work);
  work();
  other.join();
  CHECK_EQ(matches, 20);
}

TEST_CASE("threads: each part runs once, and sleeping workers wake") {
  ThreadPool& pool = ThreadPool::shared(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    // Each part waits for the others, so all three threads must take one.
    static std::atomic<uint32_t> seen;
    seen = 0;
    pool.run(
        3,
        [](const void* /*context*/, size_t part, size_t thread) {
          seen += (1u << part) + (8u << thread);
          while ((seen & 7) != 7) std::this_thread::yield();
        },
        nullptr);
    CHECK_EQ(seen, 63);
  }
}

TEST_CASE("threads: a repeated run allocates nothing") {
  const OnnxFile file = write_onnx(split_steps[6]);
  Session session(load_bytes(file.bytes, {.threads = 2}));
  session.set_input(0, file.feeds[0].view());
  session.run();
  const size_t before = allocation_count();
  session.run();
  CHECK_EQ(allocation_count(), before);
}

}  // namespace
}  // namespace fourlane::test
