#include "tests/support/models.h"

namespace fourlane::test {
namespace {

struct Axis {
  int size, kernel, stride, dilation, pad_begin, pad_end;

  int windows() const {
    return (size + pad_begin + pad_end - (kernel - 1) * dilation - 1) / stride + 1;
  }
  int pixel(int window, int tap) const { return window * stride + tap * dilation - pad_begin; }
};

void check_col2im(const std::vector<Axis>& axes) {
  const auto list = [&](int Axis::* field) {
    std::string text;
    for (const Axis& axis : axes) text += (text.empty() ? "" : ",") + std::to_string(axis.*field);
    return text;
  };
  int taps = 1;
  int windows = 1;
  Shape shape{1, 2};
  for (const Axis& axis : axes) {
    taps *= axis.kernel;
    windows *= axis.windows();
    shape.push_back(axis.size);
  }
  const std::string input =
      "float32[1," + std::to_string(2 * taps) + "," + std::to_string(windows) + "]";
  const Doubles x = to_doubles(parse_tensor(input).elements<float>());
  Floats sums(shape.elements());
  for (int i = 0; i < 2 * taps * windows; ++i) {
    int window = i % windows;
    int tap = i / windows;
    int at = 0;
    int step = 1;
    bool is_inside = true;
    for (size_t k = axes.size(); k-- > 0;) {
      const Axis& axis = axes[k];
      const int pixel = axis.pixel(window % axis.windows(), tap % axis.kernel);
      is_inside = is_inside && pixel >= 0 && pixel < axis.size;
      at += pixel * step;
      step *= axis.size;
      window /= axis.windows();
      tap /= axis.kernel;
    }
    if (is_inside) sums[tap * step + at] += static_cast<float>(x[i]);
  }
  check_close("Col2Im " + input + " [" + list(&Axis::size) + "] [" + list(&Axis::kernel) +
                  "] strides=[" + list(&Axis::stride) + "] dilations=[" + list(&Axis::dilation) +
                  "] pads=[" + list(&Axis::pad_begin) + "," + list(&Axis::pad_end) + "]",
              shape, to_doubles(sums), {});
}

TEST_CASE("Col2Im sums each pixel's taps in their order") {
  check_col2im({{11, 3, 1, 1, 1, 1}});
  check_col2im({{2, 3, 2, 4, 7, 6}});
  check_col2im({{5, 3, 1, 1, 1, 2}, {9, 2, 1, 2, 0, 3}});
  check_col2im({{7, 2, 3, 2, 2, 0}, {13, 4, 3, 1, 2, 1}});
  check_col2im({{3, 2, 1, 1, 0, 0}, {9, 3, 2, 1, 1, 0}, {1, 1, 1, 1, 0, 0}});
  check_col2im({{3, 2, 1, 1, 1, 0}, {4, 3, 2, 1, 1, 1}, {6, 2, 1, 3, 0, 2}});
}

TEST_CASE("Col2Im takes every type") {
  for (const std::string type : {"int8", "uint16", "int32", "int64", "float64"}) {
    check_gives("Col2Im " + type + "[1,2,3]:1,2,3,10,20,30 [2] [2] pads=[1,1]",
                type + "[1,1,2]:12,23");
  }
  check_gives("Col2Im uint8[1,2,2]:1,200,100,2 [3] [2]", "uint8[1,1,3]:1,44,2");
  check_gives("Col2Im bool[1,2,2]:0,1,1,1 [3] [2]", "bool[1,1,3]:0,1,1");
}

}  // namespace
}  // namespace fourlane::test
