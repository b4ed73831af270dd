#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("decomposed activations hold at their extremes") {
  check_gives("Celu [-1.0,2] alpha=-1.0", "float32[2]:-1.71828,2");
  check_gives("Celu float32[2]:-1e-10,200", "float32[2]:-1e-10,200");
  check_gives("Elu [-1000.0,1000] alpha=-2.0", "float32[2]:2,1000");
  check_gives("Mish [1000.0,0]", "float32[2]:1000,0");
  check_gives("Shrink int8[3]:-2,1,2 lambd=1.5 bias=1.0", "int8[3]:-1,0,1");
  check_gives("IsInf float32[3]:inf,-inf,nan detect_negative=0", "bool[3]:1,0,0");
  check_gives("BitwiseNot uint8[2]:0,5", "uint8[2]:255,250");
  check_gives("BitShift uint8[3]:255,1,1 uint8[3]:1,8,200 direction=LEFT", "uint8[3]:254,0,0");
}

TEST_CASE("decomposed reductions hold for infinities, integers and no axes") {
  check_gives("ReduceLogSumExp float32[3,2]:-inf,-inf,inf,1,1000,1000 [1] keepdims=0",
              "float32[3]:-inf,inf,1000.69");
  check_gives("ReduceL2 int32[2]:300000,400000", "int32[1]:500000");
  check_gives("ReduceL1 [-1,2] noop_with_empty_axes=1", "int64[2]:1,2");
  check_gives("LpPool float32[1,1,3]:3,-4,5 kernel_shape=[2] strides=[2] ceil_mode=1",
              "float32[1,1,2]:5,5");
  // 300 in half floats, whose square is past their range.
  check_gives("x = Cast [300.0] to=10; n = ReduceL2 x; Cast n to=1", "float32[1]:300");
}

TEST_CASE("every normalization keeps a small spread around a large mean") {
  const std::string data = " float32[1,1,2]:10000.25,10000.75 [1.0] [0.0] epsilon=0.0";
  check_gives("InstanceNormalization" + data, "float32[1,1,2]:-1,1");
  check_gives("opset 21; GroupNormalization" + data + " num_groups=1", "float32[1,1,2]:-1,1");
  check_gives("MeanVarianceNormalization [10000.25,10000.75] axes=[0]", "float32[2]:-1,1");
  check_gives(
      "BatchNormalization float32[2,1]:10000.25,10000.75 [1.0] [0.0] [0.0] [1.0] epsilon=0.0 "
      "training_mode=1",
      "float32[2,1]:-1,1");
  check_gives("LayerNormalization float64[2]:1e15,1000000000000002 float64[]:1 epsilon=0.0",
              "float64[2]:-1,1");
}

TEST_CASE("normalizations follow their opset and their axes") {
  check_gives(
      "opset 18; GroupNormalization float32[1,4]:0,2,0,2 [1.0,3] [0.0,0] num_groups=2 epsilon=0.0",
      "float32[1,4]:-1,1,-3,3");
  check_fails("opset 21; GroupNormalization float32[1,3,2] [1.0] [0.0] num_groups=2", "badShape");
  check_gives("RMSNormalization float32[2,2]:2,2,3,-3 float32[2,1]:1,5 epsilon=0.0",
              "float32[2,2]:1,1,5,-5");
  check_gives("LRN float32[1,2,1]:4,-16 size=1 alpha=1.0 bias=0.0", "float32[1,2,1]:0.5,-0.25");
  check_gives("LRN float32[1,2,1]:1,2 size=2 alpha=2.0 beta=1.0 bias=0.0",
              "float32[1,2,1]:0.2,0.5");
  check_gives("LpNormalization float32[2,2]:0,0,-1,3 p=1", "float32[2,2]:0,0,-0.25,0.75");
}

TEST_CASE("the statistics of half floats are float32") {
  check_gives(
      "y m = com.microsoft:SkipLayerNormalization float16[1,1]:15360 float16[1,1]:15360 "
      "float16[1]:15360",
      "float16[1,1]:0x0000 float32[1,1]:2");
}

TEST_CASE("float64 keeps its digits and its range") {
  check_gives("Softmax float64[2]:0,-500", "float64[2]:1,7.12458e-218");
  check_gives("opset 11; LogSoftmax float64[1,2,1]:1000,1000",
              "float64[1,2,1]:-0.693147,-0.693147");
  check_gives("Exp float64[1]:200", "float64[1]:7.22597e+86");
  check_gives(
      "NegativeLogLikelihoodLoss float64[2,2]:-1,-2,-inf,-4 [1,9] float64[2]:1,3 ignore_index=9",
      "float64[]:2");
  check_fails("SoftmaxCrossEntropyLoss float64[1,2]:1,2 [-1]", "badIndex");
  check_fails("Softmax float64[2]:1,2 axis=1", "badAxis");
}

}  // namespace
}  // namespace fourlane::test
