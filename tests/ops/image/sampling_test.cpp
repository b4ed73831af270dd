#include <algorithm>
#include <cmath>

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

Doubles values_of(const std::string& tensor) {
  return to_doubles(parse_tensor(tensor).elements<float>());
}

// Of an image of 5 x 7, with zeros around it.
double bilinear(const double* image, double y, double x) {
  double sum = 0;
  for (int row = 0; row < 5; ++row) {
    for (int column = 0; column < 7; ++column) {
      sum += image[row * 7 + column] * std::max(0.0, 1 - std::fabs(y - row)) *
             std::max(0.0, 1 - std::fabs(x - column));
    }
  }
  return sum;
}

TEST_CASE("GridSample agrees with its definition for any number of channels and points") {
  for (const Shape& shape : {Shape{2, 1, 1, 131}, {2, 5, 1, 40}, {2, 17, 1, 3}, {2, 17, 1, 131}}) {
    const size_t channels = shape[1];
    const size_t points = shape[3];
    const std::string image = "float32[2," + std::to_string(channels) + ",5,7]";
    const std::string grid = "float32[2,1," + std::to_string(points) + ",2]";
    const Doubles pixels = values_of(image);
    const Doubles places = values_of(grid);
    Doubles linear;
    Doubles nearest;
    Doubles clamped;
    for (size_t i = 0; i < shape.elements(); ++i) {
      const double* const place = &places[2 * (i / points / channels * points + i % points)];
      const double x = ((1.5 * place[0] + 1) * 7 - 1) / 2;
      const double y = ((1.5 * place[1] + 1) * 5 - 1) / 2;
      const double* const plane = &pixels[i / points * 35];
      linear.push_back(bilinear(plane, y, x));
      nearest.push_back(bilinear(plane, std::nearbyint(y), std::nearbyint(x)));
      clamped.push_back(bilinear(plane, std::clamp(y, 0.0, 4.0), std::clamp(x, 0.0, 6.0)));
    }
    const std::string sample = "g = Mul " + grid + " 1.5; GridSample " + image + " g";
    check_close(sample, shape, linear, {3e-6});
    check_close(sample + " mode=nearest", shape, nearest, {});
    check_close(sample + " padding_mode=border", shape, clamped, {3e-6});
  }
}

TEST_CASE("an infinity beside a point does not reach it") {
  check_gives(
      "GridSample float32[1,1,3,3]:inf,inf,inf,inf,2,4,inf,inf,inf "
      "float32[1,1,4,2]:0,0,0.5,0,0,nan,nan,9 align_corners=1",
      "float32[1,1,1,4]:2,3,nan,0");
}

TEST_CASE("AffineGrid multiplies each point by theta") {
  const Doubles theta = values_of("float32[2,3,4]");
  for (const size_t width : {2, 7}) {
    const Shape shape{2, 2, 3, width, 3};
    Doubles expected;
    for (size_t i = 0; i < shape.elements(); ++i) {
      const double* const row = &theta[i / (18 * width) * 12 + i % 3 * 4];
      double sum = row[3];
      for (size_t axis = 3, rest = i / 3; axis > 0; rest /= shape[axis--]) {
        const auto at = static_cast<double>(rest % shape[axis]);
        sum += row[3 - axis] * ((2 * at + 1) / static_cast<double>(shape[axis]) - 1);
      }
      expected.push_back(sum);
    }
    check_close("AffineGrid float32[2,3,4] [2,1,2,3," + std::to_string(width) + "]", shape,
                expected, {1e-6});
  }
}

TEST_CASE("RoiAlign averages its samples for any number of channels and bins") {
  for (const Shape& shape : {Shape{1, 3, 2, 3}, {1, 21, 1, 2}, {1, 21, 2, 3}}) {
    const std::string image = "float32[2," + std::to_string(shape[1]) + ",5,7]";
    const Doubles pixels = values_of(image);
    Doubles expected;
    for (size_t i = 0; i < shape.elements(); ++i) {
      const auto place = [&](size_t bin, size_t sample, size_t bins) {
        return (static_cast<double>(bin % bins * 3 + sample) + 0.5) / static_cast<double>(3 * bins);
      };
      double sum = 0;
      for (size_t k = 0; k < 9; ++k) {
        const double y = 0.5 + 3 * place(i / shape[3], k / 3, shape[2]);
        const double x = 9.5 - 8 * place(i, k % 3, shape[3]);
        const size_t plane = shape[1] + i / shape.elements(2, 4);
        if (x <= 7) sum += bilinear(&pixels[plane * 35], y, std::min(x, 6.0));
      }
      expected.push_back(sum / 9);
    }
    check_close("RoiAlign " + image + " float32[1,4]:10,1,2,4 [1] sampling_ratio=3 output_height=" +
                    std::to_string(shape[2]) + " output_width=" + std::to_string(shape[3]),
                shape, expected, {1e-6});
  }
  check_gives("x = Expand 0.1 [1,1,300,300]; RoiAlign x float32[1,4]:0,0,300,300 [0]",
              "float32[1,1,1,1]:0.1");
}

TEST_CASE("the maximum of a region keeps NaN, and RoiAlign's is that of the weighted corners") {
  for (const std::string channels : {"1", "17"}) {
    const std::string image =
        "x = Expand float32[1,1,2,3]:-8,-4,nan,-12,-16,1 [1," + channels + ",2,3]; r = ";
    const std::string last = "; Gather r -1 axis=1";
    check_gives(image + "MaxRoiPool x float32[1,5]:0,0,0,5,1 pooled_shape=[1,3]" + last,
                "float32[1,1,3]:-4,nan,0");
    check_gives(
        image + "RoiAlign x float32[2,4]:0,0,2,2,0,0,1,1 [0,0] mode=max sampling_ratio=1" + last,
        "float32[2,1,1]:-1,0");
  }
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

TEST_CASE("DeformConv moves and masks each tap, in groups of any width") {
  constexpr size_t channels = 32;
  const Doubles pixels = values_of("float32[2,32,5,7]");
  const Doubles offsets = values_of("float32[2,8,12,12]");
  const Doubles mask = values_of("float32[2,4,12,12]");
  for (const size_t groups : {1, 32}) {
    const size_t width = channels / groups;
    const std::string filters =
        "float32[" + std::to_string(groups) + "," + std::to_string(width) + ",1,2]";
    const Doubles weights = values_of(filters);
    Doubles expected(2 * groups * 144);
    for (size_t i = 0; i < 2 * channels * 2 * 144; ++i) {
      const size_t pixel = i % 144;
      const size_t tap = i / 144 % 2;
      const size_t plane = i / 288;
      const size_t moved = plane / 16 * 2 + tap;
      const size_t row = pixel / 12;
      const double y = static_cast<double>(row) - 3 + offsets[2 * moved * 144 + pixel];
      const double x =
          static_cast<double>(pixel % 12 + tap) - 3 + offsets[(2 * moved + 1) * 144 + pixel];
      expected[plane / width * 144 + pixel] += weights[plane % channels * 2 + tap] *
                                               mask[moved * 144 + pixel] *
                                               bilinear(&pixels[plane * 35], y, x);
    }
    check_close(
        "DeformConv float32[2,32,5,7] " + filters +
            " float32[2,8,12,12] _ float32[2,4,12,12] pads=[3,3,4,3] offset_group=2 group=" +
            std::to_string(groups),
        {2, groups, 12, 12}, expected, {3e-6});
  }
}

}  // namespace
}  // namespace fourlane::test
