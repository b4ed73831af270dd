#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("Shape and Size describe a tensor") {
  check_gives("Shape float32[2,0,3]", "int64[3]:2,0,3");
  check_gives("Shape float32[2,4,3] start=-2 end=9", "int64[2]:4,3");
  check_gives("Shape float32[2,4,3] start=2 end=1", "int64[0]");
  check_gives("Size float32[2,4,3]", "int64[]:24");
}

TEST_CASE("Reshape copies a 0 and infers a -1") {
  check_gives("Reshape int8[2,2]:1,2,3,4 [0,1,-1]", "int8[2,1,2]:1,2,3,4");
  check_gives("Reshape [5] []", "int64[]:5");
  check_gives("Reshape float32[3,0] [0,7] allowzero=1", "float32[0,7]");
  check_gives("Reshape float32[0,2,3] [0,-1]", "float32[0,6]");
  check_fails("Reshape float32[2,3] [4,-1]", "badShape...6 elements do not fit the shape [4, -1]");
  check_fails("Reshape float32[2,3] [-1,-1]", "badShape");
  check_fails("Reshape float32[2,3] [4294967302]", "limit");
  check_fails("Reshape float32[0] [65536,65536]", "limit");
  check_fails("Reshape [1] [1,1,1,1,1,1,1,1,1,1,1,1,1]", "limit...12 axes");
}

TEST_CASE("Flatten, Squeeze and Unsqueeze change only the shape") {
  check_gives("Flatten int8[2,1]:1,2 axis=0", "int8[1,2]:1,2");
  check_gives("Flatten int8[1,2]:1,2 axis=2", "int8[2,1]:1,2");
  check_gives("Squeeze int8[1,2,1]:1,2", "int8[2]:1,2");
  check_gives("Squeeze int8[1,2,1]:1,2 [-1]", "int8[1,2]:1,2");
  check_gives("Unsqueeze [1,2] [-1,0]", "int64[1,2,1]:1,2");
  check_fails("Squeeze [1,2] [0]", "badShape...size 1");
  check_fails("Unsqueeze [1,2] [2]", "badAxis");
}

TEST_CASE("ConstantOfShape and Range make tensors") {
  check_gives("ConstantOfShape [1,2]", "float32[1,2]:0,0");
  check_gives("ConstantOfShape [] value=int32[1]:7", "int32[]:7");
  check_gives("Range 10 3 -3", "int64[3]:10,7,4");
  check_gives("Range 0.0 1.1 0.5", "float32[3]:0,0.5,1");
  check_gives("Range int16[]:-2 int16[]:5 int16[]:3", "int16[3]:-2,1,4");
  check_gives("Range 5 1 1", "int64[0]");
  check_fails("ConstantOfShape [-1]", "badShape...-1");
  check_fails("Range 0 1 0", "badShape...delta");
  check_fails("Range -9223372036854775808 9223372036854775807 1", "limit");
}

}  // namespace
}  // namespace fourlane::test
