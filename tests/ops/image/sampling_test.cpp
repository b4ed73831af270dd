#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("GridSample takes any coordinate") {
  const std::string sample = "GridSample float32[1,1,2]:2,4 float32[1,4,1]:0,1e30,-inf,nan";
  check_gives(sample, "float32[1,1,4]:3,0,0,nan");
  check_gives(sample + " padding_mode=border mode=nearest", "float32[1,1,4]:2,4,2,nan");
  check_gives("GridSample uint8[1,1,2]:0,255 float32[1,2,1]:0,1 align_corners=1",
              "uint8[1,1,2]:128,255");
  check_gives(
      "GridSample float32[1,1,4]:0,1,2,3 float32[1,2,1]:-2,1.5 mode=nearest "
      "padding_mode=reflection",
      "float32[1,1,2]:1,3");
  check_fails("GridSample float32[1,1,2] float32[2,1,1]", "badShape...the grid");
}

TEST_CASE("regions are checked") {
  const std::string image = " float32[1,1,2,2]:1,2,3,4 ";
  check_gives("RoiAlign" + image + "float32[1,4]:0,0,2,2 [0]", "float32[1,1,1,1]:2.5");
  check_gives("MaxRoiPool" + image + "float32[1,5]:0,0,0,1,1 pooled_shape=[1,2]",
              "float32[1,1,1,2]:3,4");
  check_fails("RoiAlign" + image + "float32[1,4]:0,0,2,2 [1]", "badIndex");
  check_fails("RoiAlign" + image + "float32[1,4]:0,0,nan,2 [0]", "badInput...not finite");
  check_fails("MaxRoiPool" + image + "float32[1,5]:-1,0,0,1,1 pooled_shape=[1,1]", "badIndex");
}

TEST_CASE("DeformConv without offsets is Conv") {
  const std::string window = " group=2 pads=[1,0,0,1] strides=[2,1] dilations=[1,2]";
  check_close(
      "x = Identity float32[2,6,4,5]; w = Identity float32[4,3,2,2]; o = Expand 0.0 [2,24,2,4]; a "
      "= DeformConv x w o offset_group=3" +
          window + "; b = Conv x w" + window + "; d = Sub a b; e = Abs d; ReduceMax e keepdims=0",
      {}, {0}, {2e-6});
}

}  // namespace
}  // namespace fourlane::test
