#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("ArgMax and ArgMin take the first of ties, or the last, and any NaN") {
  check_gives("ArgMax [1,3,3,0] keepdims=0", "int64[]:1");
  check_gives("ArgMin float32[3]:0,-0,1 select_last_index=1", "int64[1]:1");
  check_gives("ArgMax float32[3]:inf,nan,1", "int64[1]:1");
  check_gives("ArgMin float32[3]:-inf,nan,1", "int64[1]:1");
  check_gives("ArgMin int8[2,2]:127,127,-128,127", "int64[1,2]:1,0");
  check_gives("ArgMax [9007199254740992,9007199254740993]", "int64[1]:1");
  check_fails("ArgMax float32[0]", "badShape...empty");
}

TEST_CASE("TopK puts the lower index first among ties") {
  check_gives("v i = TopK [2,5,2,5] [3]", "int64[3]:5,5,2 int64[3]:1,3,0");
  check_gives("v i = TopK float32[2,2]:nan,1,3,1 [1] axis=0 largest=0",
              "float32[1,2]:3,1 int64[1,2]:1,0");
  check_gives("v i = TopK float32[2,2]:nan,1,3,2 [1] axis=0", "float32[1,2]:nan,2 int64[1,2]:0,1");
  check_gives("v i = TopK uint32[3]:1,4294967295,2 [2]", "uint32[2]:4294967295,2 int64[2]:1,2");
  check_gives("v i = TopK int8[3,2]:1,-5,-3,7,2,0 [2] axis=0 largest=0",
              "int8[2,2]:-3,-5,1,0 int64[2,2]:1,0,0,2");
  check_gives("v i = TopK float64[2,3]:nan,inf,inf,nan,nan,nan [1] largest=0",
              "float64[2,1]:inf,nan int64[2,1]:1,0");
  check_gives("v i = TopK [3,-1,-1] [1] largest=0", "int64[1]:-1 int64[1]:1");
  check_gives("opset 9; v i = TopK [1.0,2] k=1", "float32[1]:2 int64[1]:1");
  check_gives("v i = TopK [1,2] [0]", "int64[0] int64[0]");
  check_fails("v i = TopK [1,2] [3]", "badShape...from 0 to 2");
}

TEST_CASE("Hardmax flattens before opset 13") {
  check_gives("opset 11; Hardmax float32[1,2,2]:1,2,4,3", "float32[1,2,2]:0,0,1,0");
  check_gives("Hardmax float32[1,2,2]:1,2,4,3 axis=1", "float32[1,2,2]:0,0,1,1");
}

TEST_CASE("the size of a selection follows each run's data") {
  Session session(load_text("input x [0,0,0]; i = NonZero x; Neg i"));
  CHECK_EQ(run(session, "[0,5,7]"), "int64[1,2]:-1,-2");
  CHECK_EQ(run(session, "[0,0,0]"), "int64[1,0]");
  CHECK_EQ(run(session, "[1,0,7]"), "int64[1,2]:0,-2");
  check_gives("NonZero float32[2,2]:nan,-0,0,1", "int64[2,2]:0,1,0,1");
  check_gives("x = Expand 1 [5000]; i = NonZero x; Shape i", "int64[2]:1,5000");
  check_gives("Compress int64[2,2]:1,2,3,4 bool[3]:0,1,1", "int64[2]:2,3");
  check_fails("Compress [1] bool[2]:0,1 axis=0", "badIndex");
}

TEST_CASE("Unique orders whole slices") {
  check_gives("y i r c = Unique int64[4,2]:2,1,1,9,2,1,2,0 axis=0",
              "int64[3,2]:1,9,2,0,2,1 int64[3]:1,3,0 int64[4]:2,0,2,1 int64[3]:1,1,2");
  check_gives("y i r c = Unique [3,1,3] sorted=0",
              "int64[2]:3,1 int64[2]:0,1 int64[3]:0,1,0 int64[2]:2,1");
  // These columns are too wide to share one key.
  check_gives("y i r c = Unique float32[5,3]:1,2,-1,-1,5,0,1,-2,3,1,2,-4,1,2,-1 axis=0",
              "float32[4,3]:-1,5,0,1,-2,3,1,2,-4,1,2,-1 int64[4]:1,2,3,0 int64[5]:3,0,1,2,3 "
              "int64[4]:1,1,1,2");
  check_gives("Unique float32[0]", "float32[0]");
  check_gives("y i r c = Unique float32[5]:nan,-0,inf,0,nan",
              "float32[3]:0,inf,nan int64[3]:1,2,0 int64[5]:2,0,1,0,2 int64[3]:2,1,2");
}

TEST_CASE("Unique finds the repeats that its hash table misses") {
  // Cubing modulo 4001 permutes the numbers below it, so each comes three times, far apart.
  // The factors give keys of two, three and five bytes.
  for (const std::string factor : {"1", "1000", "100000000"}) {
    check_gives(
        "f = Identity " + factor +
            ";"
            "n = Range 0 12003 1; squares = Mul n n; cubes = Mul squares n; m = Mod cubes 4001;"
            "x = Mul m f; u i r c = Unique x; counted = Range 0 4001 1; all = Mul counted f;"
            "back = Gather u r; firsts = Gather x i; a = Equal u all; b = Equal back x;"
            "d = Equal firsts u; e = Equal c 3; g = Less i 4001;"
            "checks = Concat a b d e g axis=0; ReduceMin checks",
        "bool[1]:1");
  }
}

TEST_CASE("NonMaxSuppression keeps the best of boxes that overlap") {
  const std::string boxes =
      "NonMaxSuppression float32[1,3,4]:0,0,2,2,2,2,0,1,5,5,6,6 float32[1,1,3]:1,3,2 ";
  check_gives(boxes + "9 0.4", "int64[2,3]:0,0,1,0,0,2");
  check_gives(boxes + "9 0.5", "int64[3,3]:0,0,1,0,0,2,0,0,0");
  check_gives(boxes + "9 0.5 2.0", "int64[1,3]:0,0,1");
  check_gives(boxes, "int64[0,3]");
  check_fails(boxes + "9 1.5", "badInput...iou_threshold");
}

}  // namespace
}  // namespace fourlane::test
