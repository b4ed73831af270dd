#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("reductions take any set of axes") {
  for (const std::string type : {"float32", "int32"}) {
    const std::string cube = " " + type + "[2,2,2]:1,2,3,4,5,6,7,8 ";
    check_gives("ReduceSum" + cube, type + "[1,1,1]:36");
    check_gives("ReduceSum" + cube + "[1] keepdims=0", type + "[2,2]:4,6,12,14");
    check_gives("ReduceSum" + cube + "[-1,0]", type + "[1,2,1]:14,22");
    check_gives("ReduceMean" + cube + "[0,1] keepdims=0", type + "[2]:4,5");
    check_gives("ReduceProd" + cube + "[2]", type + "[2,2,1]:2,12,30,56");
    check_gives("ReduceMax" + cube + "[0]", type + "[1,2,2]:5,6,7,8");
    check_gives("ReduceMin" + cube + "[] keepdims=0", type + "[]:1");
    check_gives("ReduceMean" + cube + "noop_with_empty_axes=1", type + "[2,2,2]:1,2,3,4,5,6,7,8");
  }
  check_gives("ReduceSum 3.0", "float32[]:3");
  check_gives("ReduceMean [-7,0]", "int64[1]:-3");
  check_gives("ReduceMax float64[3]:1,nan,2", "float64[1]:nan");
  check_gives("ReduceMin bool[2,2]:1,1,0,1 [1]", "bool[2,1]:1,0");
  check_fails("ReduceSum float32[2,2] [2]", "badAxis...axis 2");
  check_fails("ReduceSum float32[2,2] [1,-1]", "badAxis...twice");
}

TEST_CASE("an empty axis reduces to the identity") {
  check_gives("ReduceSum float32[2,0] [1]", "float32[2,1]:0,0");
  check_gives("ReduceSum float32[2,0] [0]", "float32[1,0]");
  check_gives("ReduceProd int64[0]", "int64[1]:1");
  check_gives("ReduceMean float32[0]", "float32[1]:nan");
  check_gives("ReduceMean int32[0]", "int32[1]:0");
  check_gives("ReduceMax float32[0,2] [0]", "float32[1,2]:-inf,-inf");
  check_gives("ReduceMax int8[0]", "int8[1]:-128");
  check_gives("ReduceMin uint16[0]", "uint16[1]:65535");
}

}  // namespace
}  // namespace fourlane::test
