#include "tests/support/models.h"

namespace fourlane::test {
namespace {

const std::string data = " float32[2,3]:1,2,3,4,5,6 ";

TEST_CASE("Gather takes indices of any rank and sign") {
  check_gives("Gather" + data + "-1", "float32[3]:4,5,6");
  check_gives("Gather" + data + "[1] axis=1", "float32[2,1]:2,5");
  check_gives("Gather" + data + "int32[2,1]:1,-2", "float32[2,1,3]:4,5,6,1,2,3");
  check_gives("Gather" + data + "[2,0,2] axis=-1", "float32[2,3]:3,1,3,6,4,6");
  check_gives("Gather" + data + "[]", "float32[0,3]");
}

TEST_CASE("GatherElements and GatherND pick by position") {
  check_gives("GatherElements" + data + "int64[2,2]:2,0,-1,1 axis=1", "float32[2,2]:3,1,6,5");
  check_gives("GatherElements" + data + "int64[3,2]:1,0,0,1,1,1", "float32[3,2]:4,2,1,5,4,5");
  check_gives("GatherND" + data + "int64[2,2]:1,-1,0,1", "float32[2]:6,2");
  check_gives("GatherND" + data + "[1]", "float32[3]:4,5,6");
  check_gives("GatherND" + data + "int64[2,1]:2,0 batch_dims=1", "float32[2]:3,4");
  check_gives("GatherND" + data + "int64[2,2,1]:2,0,-2,0 batch_dims=1", "float32[2,2]:3,1,5,4");
}

TEST_CASE("an index outside its axis is an error, whatever its low 32 bits") {
  check_fails("Gather" + data + "2", "badIndex...Gather...index 2 is outside an axis of size 2");
  check_fails("Gather" + data + "[0,-3]", "badIndex...index -3");
  check_fails("Gather" + data + "[0,4294967296]", "badIndex...index 4294967296");
  check_fails("Gather float32[0,2] [0]", "badIndex...size 0");
  check_fails("GatherElements" + data + "int64[1,1]:3 axis=1", "badIndex...index 3");
  check_fails("GatherElements" + data + "int64[3,1]:0,0,0 axis=1", "badShape");
  check_fails("GatherND" + data + "[0,3]", "badIndex...index 3");
  check_fails("GatherND" + data + "[0,0,0]", "badShape...too many");
}

}  // namespace
}  // namespace fourlane::test
