#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("scatters count negative indices from the end, and refuse others outside") {
  check_gives("ScatterElements [1,2,3] [-1,0] [7,8]", "int64[3]:8,2,7");
  check_gives("ScatterND int8[2,2]:1,2,3,4 int64[2,1]:-1,1 int8[2,2]:5,6,7,8 reduction=add",
              "int8[2,2]:1,2,15,18");
  check_gives("ScatterElements [1.0,2] [0,0] float32[2]:nan,5 reduction=max", "float32[2]:nan,2");
  check_fails("ScatterElements [1,2,3] [3] [7]", "badIndex...index 3");
  check_fails("ScatterND [1,2] int64[1,1]:0 [7,8]", "badShape...the updates");
  check_fails("ScatterND [1,2] int64[1,1]:0 [7] reduction=mean", "unsupported...mean");
}

TEST_CASE("scatters combine in the data's own type") {
  for (const std::string type : {"int8", "int16", "int32", "int64", "float32", "float64"}) {
    check_gives("ScatterElements " + type + "[2]:-1,3 [0,1] " + type + "[2]:2,-4 reduction=max",
                type + "[2]:2,3");
  }
  for (const auto& [type, highest] : {std::pair<std::string, std::string>{"uint8", "255"},
                                      {"uint16", "65535"},
                                      {"uint32", "4294967295"},
                                      {"uint64", "18446744073709551615"}}) {
    check_gives(
        "ScatterND " + type + "[2]:1," + highest + " int64[1,1]:1 " + type + "[1]:2 reduction=min",
        type + "[2]:1,2");
  }
  const std::string bools = "ScatterElements bool[4]:0,0,1,1 [0,1,2,3] bool[4]:0,1,0,1 reduction=";
  check_gives(bools + "add", "bool[4]:0,1,1,1");
  check_gives(bools + "mul", "bool[4]:0,0,0,1");
}

TEST_CASE("half floats are scattered as they are, but summed in float32") {
  // These are 2048 and twice 1, which make 2050 only if the sum is rounded once.
  const std::string scatter = "ScatterElements float16[1]:0x6800 [0,0] float16[2]:0x3c00,0x3c00";
  check_gives(scatter, "float16[1]:0x3c00");
  check_gives(scatter + " reduction=add", "float16[1]:0x6801");
}

TEST_CASE("a scatter leaves its input as it was for other readers") {
  check_gives("x = Neg [1,2]; s = ScatterElements x [0] [9]; Add s x", "int64[2]:8,-4");
  check_gives("x = Neg [1,2]; ScatterElements x [1,0] x", "int64[2]:-2,-1");
}

TEST_CASE("TensorScatter wraps only when it is circular") {
  const std::string update = "TensorScatter int64[1,3]:1,2,3 int64[1,2]:8,9 [2] axis=1";
  check_gives(update + " mode=circular", "int64[1,3]:9,2,8");
  check_fails(update, "badIndex...at 2...cache of 3");
}

TEST_CASE("MaxUnpool puts each maximum back where MaxPool found it") {
  check_gives(
      "x = Identity float32[1,1,3,3]:1,2,0,9,4,0,0,0,0; m i = MaxPool x kernel_shape=[2,2] "
      "strides=[2,2]; MaxUnpool m i [1,1,3,3] kernel_shape=[2,2] strides=[2,2]",
      "float32[1,1,3,3]:0,0,0,9,0,0,0,0,0");
  check_gives("m i = MaxPool float32[1,2,2]:-inf,-inf,1,2 kernel_shape=[2] pads=[1,0]",
              "float32[1,2,2]:-inf,-inf,1,2 int64[1,2,2]:0,0,2,3");
  check_fails("MaxUnpool float32[1,1,1] int64[1,1,1]:2 kernel_shape=[2]", "badIndex");
}

TEST_CASE("OneHot, Col2Im, Trilu and the running sums") {
  check_gives("OneHot [-1,2,-3] 2 [5,7]", "int64[3,2]:5,7,5,5,5,5");
  check_gives("Col2Im int64[1,2,3]:1,2,3,10,20,30 [2] [2] pads=[1,1]", "int64[1,1,2]:12,23");
  check_gives("Trilu int8[2,2]:1,2,3,4 -9223372036854775807 upper=0", "int8[2,2]:0,0,0,0");
  check_gives("Trilu int16[2,2,3]:1,2,3,4,5,6,7,8,9,10,11,12 1",
              "int16[2,2,3]:0,2,3,0,0,6,0,8,9,0,0,12");
  check_gives("OneHot int64[2,2]:1,0,2,1 2 [5,7] axis=1", "int64[2,2,2]:5,7,7,5,5,5,5,7");
  check_gives("CumSum [1,2,3] 0 exclusive=1 reverse=1", "int64[3]:5,3,0");
  check_gives("x = Expand 0.1 [1000000]; s = CumSum x 0; Gather s -1", "float32[]:100000");
  check_fails("ReverseSequence int64[2,1]:1,2 [3]", "badIndex...length 3");
}

}  // namespace
}  // namespace fourlane::test
