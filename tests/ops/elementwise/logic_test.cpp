#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("comparisons are false for NaN, and exact for integers") {
  check_gives("Equal float32[3]:1,2,nan float32[3]:2,2,nan", "bool[3]:0,1,0");
  check_gives("Less float32[4]:1,2,3,nan 2.0", "bool[4]:1,0,0,0");
  check_gives("LessOrEqual float32[4]:1,2,3,nan 2.0", "bool[4]:1,1,0,0");
  check_gives("Greater float32[4]:1,2,3,nan 2.0", "bool[4]:0,0,1,0");
  check_gives("GreaterOrEqual float64[4]:1,2,3,nan float64[]:2", "bool[4]:0,1,1,0");
  check_gives("Equal [9007199254740993] [9007199254740992]", "bool[1]:0");
  check_gives("Less uint32[2,1]:1,4294967295 uint32[2]:1,2", "bool[2,2]:0,1,0,0");
  check_gives("IsNaN float32[3]:nan,inf,0", "bool[3]:1,0,0");
}

TEST_CASE("boolean operators follow their truth tables") {
  check_gives("And bool[2,1]:0,1 bool[2]:0,1", "bool[2,2]:0,0,0,1");
  check_gives("Or bool[2,1]:0,1 bool[2]:0,1", "bool[2,2]:0,1,1,1");
  check_gives("Xor bool[2,1]:0,1 bool[2]:0,1", "bool[2,2]:0,1,1,0");
  check_gives("Not bool[2]:0,1", "bool[2]:1,0");
}

TEST_CASE("Where broadcasts all three inputs") {
  check_gives("Where bool[2]:1,0 float32[2,1]:1,2 float32[]:-inf", "float32[2,2]:1,-inf,2,-inf");
  check_gives("Where bool[2,1]:1,0 [1.0,2] 9.0", "float32[2,2]:1,2,9,9");
  check_gives("Where bool[3]:1,0,1 [1,2,4294967296] -1", "int64[3]:1,-1,4294967296");
  check_gives("Where bool[0] 1.0 2.0", "float32[0]");
}

}  // namespace
}  // namespace fourlane::test
