#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("attributes that later opsets made inputs still work") {
  check_gives("opset 6; Clip [-9.0,0,9] min=-1.0 max=2.0", "float32[3]:-1,0,2");
  check_gives("opset 2; Pad [1.0] pads=[1,0] value=7.0", "float32[2]:7,1");
  check_gives("opset 9; Slice int8[2,2]:1,2,3,4 starts=[1] ends=[9] axes=[1]", "int8[2,1]:2,4");
  check_gives("opset 11; ReduceSum int32[2,2]:1,2,3,4 axes=[0] keepdims=0", "int32[2]:4,6");
  check_gives("opset 11; a b = Split [1,2,3] split=[2,1]", "int64[2]:1,2 int64[1]:3");
  check_gives("opset 11; Squeeze int8[1,1]:5 axes=[0]", "int8[1]:5");
  check_gives("opset 11; Unsqueeze [1,2] axes=[1]", "int64[2,1]:1,2");
  check_gives("opset 1; Reshape [1.0,2] shape=[2,1] consumed_inputs=[0]", "float32[2,1]:1,2");
  check_fails("Squeeze int8[1]:5 [0] axes=[0]", "badAttribute...both");
}

TEST_CASE("old defaults and old forms of Resize keep their meaning") {
  check_gives("opset 1; Concat float32[1,1]:1 float32[1,1]:2", "float32[1,2]:1,2");
  check_gives("opset 7; Upsample [1.0,2] scales=[3.0]", "float32[6]:1,1,1,2,2,2");
  check_gives("opset 9; Upsample [0.0,2] [2.0] mode=linear", "float32[4]:0,1,2,2");
  check_gives("opset 10; Resize [1.0,2,3,4] [0.6]", "float32[2]:1,3");
  check_gives("opset 7; y mask = Dropout [3.0] ratio=0.5", "float32[1]:3 float32[1]:1");
  check_gives("opset 12; y mask = Dropout [3.0] 0.5", "float32[1]:3 bool[1]:1");
}

TEST_CASE("before opset 7, a list of PRelu slopes runs along the channels") {
  check_gives("opset 6; PRelu float32[1,2,2]:-1,-1,-1,-1 [2.0,3]", "float32[1,2,2]:-2,-2,-3,-3");
  check_gives("opset 6; PRelu float32[1,2]:-1,-1 [2.0,3]", "float32[1,2]:-2,-3");
  check_gives("opset 6; PRelu [-1.0,-1] [2.0]", "float32[2]:-2,-2");
}

TEST_CASE("an even Split counts the outputs that are left out") {
  check_gives("opset 13; a _ = Split [1,2,3,4]", "int64[2]:1,2");
}

}  // namespace
}  // namespace fourlane::test
