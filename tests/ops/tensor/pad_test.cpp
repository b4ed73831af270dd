#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("Pad fills in each mode, even further than the input is long") {
  check_gives("Pad [1,2,3] [2,1]", "int64[6]:0,0,1,2,3,0");
  check_gives("Pad [1,2,3] [2,1] mode=edge", "int64[6]:1,1,1,2,3,3");
  check_gives("Pad [1,2,3] [5,1] mode=reflect", "int64[9]:2,1,2,3,2,1,2,3,2");
  check_gives("Pad [1,2,3] [4,1] mode=wrap", "int64[8]:3,1,2,3,1,2,3,1");
  check_gives("Pad [7] [1,1] mode=reflect", "int64[3]:7,7,7");
  check_gives("Pad float32[1,2]:1,2 [1,0,0,1] 9.0", "float32[2,3]:9,9,9,1,2,9");
  check_gives("Pad float32[2,1]:1,2 [1,0] _ [-1]", "float32[2,2]:0,1,0,2");
}

TEST_CASE("negative pads crop") {
  check_gives("Pad [1,2,3] [-1,1]", "int64[3]:2,3,0");
  check_gives("Pad [1,2,3] [-4,3] 9", "int64[2]:9,9");
  check_gives("Pad [1,2,3] [1,-1] mode=edge", "int64[3]:1,1,2");
  check_fails("Pad [1,2,3] [-2,-2]", "badShape...-1");
}

TEST_CASE("Pad takes an empty input only with a constant, and checks its pads") {
  check_gives("Pad float32[0] [1,1] 5.0", "float32[2]:5,5");
  check_fails("Pad float32[0] [1,1] mode=edge", "badShape...empty");
  check_fails("Pad [1,2] [1]", "badShape...2 entries");
  check_fails("Pad [1,2] [9223372036854775807,9223372036854775807]", "limit");
}

}  // namespace
}  // namespace fourlane::test
