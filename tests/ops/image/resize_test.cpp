#include <algorithm>
#include <cmath>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("linear Resize follows each coordinate mode") {
  const std::string resize = "Resize [0.0,12] _ [2.0] mode=linear coordinate_transformation_mode=";
  check_gives(resize + "half_pixel", "float32[4]:0,3,9,12");
  check_gives(resize + "asymmetric", "float32[4]:0,6,12,12");
  check_gives(resize + "align_corners", "float32[4]:0,4,8,12");
  const std::string to_one = "Resize [2.0,4] _ _ [1] mode=linear coordinate_transformation_mode=";
  check_gives(to_one + "half_pixel", "float32[1]:3");
  check_gives(to_one + "pytorch_half_pixel", "float32[1]:2");
  check_gives(to_one + "align_corners", "float32[1]:2");
  check_gives("Resize float32[2,2]:0,4,8,12 _ _ [3,3] mode=linear",
              "float32[3,3]:0,2,4,4,6,8,8,10,12");
  check_gives("Resize float32[2]:inf,1 _ [2.0] mode=linear", "float32[4]:inf,inf,inf,1");
}

TEST_CASE("nearest Resize follows each rounding mode") {
  const std::string resize =
      "Resize [1,2] _ [4.0] coordinate_transformation_mode=asymmetric nearest_mode=";
  check_gives(resize + "round_prefer_floor", "int64[8]:1,1,1,2,2,2,2,2");
  check_gives(resize + "round_prefer_ceil", "int64[8]:1,1,2,2,2,2,2,2");
  check_gives(resize + "floor", "int64[8]:1,1,1,1,2,2,2,2");
  check_gives(resize + "ceil", "int64[8]:1,2,2,2,2,2,2,2");
}

TEST_CASE("Resize takes axes, an aspect policy and empty tensors") {
  check_gives("Resize int8[2,1]:1,2 _ _ [2] axes=[-1]", "int8[2,2]:1,1,2,2");
  check_gives("Resize int8[1,2]:1,2 _ _ [2,9] keep_aspect_ratio_policy=not_larger",
              "int8[2,4]:1,1,2,2,1,1,2,2");
  check_gives("Resize [1,2] float32[0] float32[0] [4]", "int64[4]:1,1,2,2");
  check_gives("Resize float32[0,2] _ [1.0,2]", "float32[0,4]");
}

TEST_CASE("Resize refuses bad scales and sizes") {
  check_fails("Resize [1,2] _ [0.0]", "badAttribute...positive");
  check_fails("Resize [1,2] _ float32[1]:nan", "badAttribute...positive");
  check_fails("Resize [1,2] _ float32[1]:1e30", "limit");
  check_fails("Resize [1,2] _ [2.0] [4]", "badShape...either scales or sizes");
  check_fails("Resize float32[0] _ _ [4]", "badShape...empty");
}

// As in onnxruntime and PyTorch. ONNX's own reference aligns to the length before it is rounded.
TEST_CASE("align_corners aligns the corners even where the scale gives no whole length") {
  check_gives("Resize [1.0,2,3,4] _ [0.6] mode=linear coordinate_transformation_mode=align_corners",
              "float32[2]:1,4");
}

TEST_CASE("Resize interpolates integers, widens to shrink, and crops") {
  check_gives("Resize uint8[4]:0,0,255,255 _ [2.0] mode=cubic",
              "uint8[8]:0,0,0,58,197,255,255,255");
  check_gives("Resize [0.0,8,0,0] _ [0.5] mode=linear antialias=1", "float32[2]:3,1");
  check_gives(
      "Resize [1,2,3] [0.5,1.5] _ [3] coordinate_transformation_mode=tf_crop_and_resize "
      "extrapolation_value=9.0",
      "int64[3]:2,3,9");
}

std::string list_of(const Shape& shape) {
  std::string text;
  for (const size_t size : shape) text += (text.empty() ? "[" : ",") + std::to_string(size);
  return text + "]";
}

// Linear and antialiased, from random values.
void check_resize(Shape shape, const Shape& sizes) {
  const std::string input = "float32" + list_of(shape);
  Doubles x = to_doubles(parse_tensor(input).elements<float>());
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const auto length = static_cast<int>(shape[axis]);
    const size_t inner = shape.elements(axis + 1, shape.rank());
    const double step = length / static_cast<double>(sizes[axis]);
    const double reach = std::max(step, 1.0);
    shape[axis] = sizes[axis];
    Doubles y(shape.elements());
    for (size_t i = 0; i < y.size(); ++i) {
      const double source = (static_cast<double>(i / inner % sizes[axis]) + 0.5) * step - 0.5;
      double total = 0;
      for (auto k = static_cast<int>(std::ceil(source - reach)); k < source + reach; ++k) {
        const double weight = 1 - std::fabs(k - source) / reach;
        const size_t row = i / inner / sizes[axis] * length + std::clamp(k, 0, length - 1);
        y[i] += weight * x[row * inner + i % inner];
        total += weight;
      }
      y[i] /= total;
    }
    x = y;
  }
  const std::string resize = " _ _ " + list_of(sizes) + " mode=linear antialias=1";
  check_close("Resize " + input + resize, sizes, x, {2e-5});
  check_close("d = Cast " + input + " to=11; r = Resize d" + resize + "; Cast r to=1", sizes, x,
              {2e-5});
}

TEST_CASE("Resize agrees with its definition for rows of any width, in one pass or two") {
  for (const size_t width : {1, 3, 15, 16, 17, 35}) {
    check_resize({3, 5, width}, {3, 8, width});
    check_resize({2, 13, 7, width}, {2, 5, 3, width});
  }
  check_resize({9}, {1100});
  check_resize({18, 3, 2}, {18, 2, 5});
  check_resize({2, 11, 300}, {1, 9, 150});
  check_resize({2, 128}, {2, 1});
  check_resize({2, 129}, {2, 1});
}

TEST_CASE("Resize reads bytes as it does their floats") {
  for (const std::string type : {"2", "3"}) {
    for (const std::string width : {"5", "16", "37"}) {
      const std::string resize = " _ [0.5,0.5] mode=linear; ";
      check_gives(
          "a = Mul float32[6," + width + "] 127.0; i = Cast a to=6; x = Cast i to=" + type +
              "; r = Resize x" + resize + "f = Cast x to=1; s = Resize f" + resize +
              "w = Round s; g = Cast r to=1; d = Sub g w; e = Abs d; ReduceMax e keepdims=0",
          "float32[]:0");
    }
  }
}

}  // namespace
}  // namespace fourlane::test
