#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const std::string two = R"(
    input p uint8[2,4,6,6]; a = DequantizeLinear p 0.03125 uint8[]:100
    input q int8[2,4,6,6]; b = DequantizeLinear q 0.0625 int8[]:-7
)";

std::string quantized(const std::string& nodes) {
  return two + nodes + "; QuantizeLinear r 0.03125 uint8[]:100";
}

TEST_CASE("data moves in 8 bits") {
  check_rewrite(quantized("t = Transpose a; s = Slice t [1] [4]; r = Flatten s"),
                "Transpose Slice Flatten Cast");
  check_rewrite(quantized("r = Resize a _ [1.0,1,2,2]"), "Resize Cast");
  check_rewrite(quantized("r = Resize a _ [1.0,1,2,2] mode=linear"),
                "DequantizeLinear Resize QuantizeLinear");
  check_rewrite(quantized("r = Concat a b axis=1"), "Cast fourlane.Lookup Concat");
  check_rewrite(quantized("r = Concat a float32[2,1,6,6] axis=1"),
                "DequantizeLinear Concat QuantizeLinear");
  check_rewrite(two + "c d = Split b axis=1 num_outputs=2; s = Shape a; return c d s",
                "Split DequantizeLinear DequantizeLinear Shape");
}

TEST_CASE("functions of one element become tables") {
  check_rewrite(quantized("s = Sigmoid b; r = Clip s 0.25 0.75"), "fourlane.Lookup");
  check_rewrite(quantized("r = LeakyRelu a alpha=0.3"), "fourlane.Lookup");
  check_rewrite(quantized("r = Tanh b") + "; return y r", "DequantizeLinear Tanh QuantizeLinear");
  check_rewrite(quantized("input top 0.5; r = Clip b _ top"),
                "DequantizeLinear Clip QuantizeLinear");
}

TEST_CASE("arithmetic stays in 8 bits") {
  const char* const fused = "fourlane.QuantizedBinary";
  check_rewrite(quantized("r = Add a b"), fused);
  check_rewrite(quantized("s = Sub a b; r = Relu s"), fused);
  check_rewrite(quantized("s = Mul a a; r = Clip s 0.3 2.1"), fused);
  check_rewrite(quantized("c = DequantizeLinear int8[4,1,1] 0.013; r = Mul c b"), fused);
  check_rewrite(quantized("r = Add a 0.3"), "DequantizeLinear Add QuantizeLinear");
  check_fails(quantized("c = DequantizeLinear int8[5] 0.5; r = Add a c"), "badShape...Add");
}

TEST_CASE("pooling stays in 8 bits") {
  const std::string average = "Transpose fourlane.QuantizedAveragePool Transpose";
  const std::string global = "Transpose fourlane.QuantizedGlobalAveragePool Transpose";
  check_rewrite(quantized("r = MaxPool b kernel_shape=[3,2] pads=[1,0,2,1]"),
                "Transpose MaxPool fourlane.Lookup Transpose");
  check_rewrite(quantized("r = AveragePool b kernel_shape=[3,3] pads=[1,1,1,1]"), average);
  check_rewrite(quantized("r = GlobalAveragePool b"), global);
  check_rewrite(quantized("r = ReduceMean b [-1,2] keepdims=0"), global + " Squeeze");
  check_rewrite(quantized("r = ReduceMean b [1,2]"), "DequantizeLinear ReduceMean QuantizeLinear");
  // These are tall enough to be taken in several runs of rows.
  const std::string tall = "input p int8[2,64,101,32]; a = DequantizeLinear p 0.5 int8[]:3; r = ";
  for (const char* window :
       {"kernel_shape=[4,3] strides=[3,2] pads=[3,1,2,1] ceil_mode=1 count_include_pad=1",
        "kernel_shape=[3,1] dilations=[9,1] pads=[2,0,2,0]"})
    check_rewrite(tall + "AveragePool a " + window + "; QuantizeLinear r 0.25", average);
  check_rewrite(tall + "GlobalAveragePool a; QuantizeLinear r 0.03 int8[]:0", global);
  // A negative scale turns the order round.
  check_rewrite("input p int8[1,1,4]; a = DequantizeLinear p -0.5; MaxPool a kernel_shape=[2]",
                "DequantizeLinear MaxPool");
}

TEST_CASE("scales along an axis, or in blocks, follow an image that is channels-last") {
  const std::string image = "input x float32[1,4,4,4]; c = Conv x float32[4,4,1,1]; ";
  check_same_outputs(
      image +
      "q = QuantizeLinear c [0.5,0.25,1,2] int8[4]:1,2,3,4; DequantizeLinear q float32[4] axis=2");
  check_same_outputs(
      image +
      "q = QuantizeLinear c 0.5 int8[]:0; DequantizeLinear q float32[1,2,4,4] block_size=2");
  check_same_outputs(image + "r = Round c; q s z = DynamicQuantizeLinear r");
}

}  // namespace
}  // namespace fourlane::test
