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

TEST_CASE("Pad fills the corners where it extends several axes") {
  const std::string pad = "Pad int8[2,3]:1,2,3,4,5,6 [1,2,0,1] mode=";
  check_gives(pad + "edge", "int8[3,6]:1,1,1,2,3,3,1,1,1,2,3,3,4,4,4,5,6,6");
  check_gives(pad + "reflect", "int8[3,6]:6,5,4,5,6,5,3,2,1,2,3,2,6,5,4,5,6,5");
  check_gives(pad + "wrap", "int8[3,6]:5,6,4,5,6,4,2,3,1,2,3,1,5,6,4,5,6,4");
  check_gives("Pad [1,2,3] [0,2] mode=reflect", "int64[5]:1,2,3,2,1");
  check_gives("Pad [1,2,3] [0,3] mode=reflect", "int64[6]:1,2,3,2,1,2");
}

TEST_CASE("a margin may be many times as long as its axis") {
  for (const std::string mode : {"reflect", "wrap"}) {
    for (const auto& [before, after] : {std::pair{41, 1}, {2, 38}, {25, 17}, {0, 12}}) {
      const int period = mode == "wrap" ? 4 : 6;
      std::string expected = "int64[" + std::to_string(before + 4 + after) + "]";
      for (int position = -before; position < 4 + after; ++position) {
        const int phase = (position + 48) % period;
        expected +=
            (position == -before ? ":" : ",") + std::to_string(phase < 4 ? phase : 6 - phase);
      }
      check_gives("Pad [0,1,2,3] [" + std::to_string(before) + "," + std::to_string(after) +
                      "] mode=" + mode,
                  expected);
    }
  }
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
