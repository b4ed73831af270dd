// Convolution, transposed convolution and pooling, against their definitions.
#include <algorithm>
#include <cmath>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

struct Axis {
  size_t input, kernel;
  size_t stride = 1, dilation = 1, pad_begin = 0, pad_end = 0;
  size_t output_padding = 0;

  size_t reach() const { return (kernel - 1) * dilation + 1; }
  size_t output() const { return (input + pad_begin + pad_end - reach()) / stride + 1; }
  size_t transposed_output() const {
    return (input - 1) * stride + reach() + output_padding - pad_begin - pad_end;
  }
};
using Axes = std::vector<Axis>;

Shape sizes_of(Shape shape, const Axes& axes, size_t Axis::* member) {
  for (const Axis& axis : axes) shape.push_back(axis.*member);
  return shape;
}

std::string list_of(const Shape& sizes) {
  std::string text;
  for (const size_t size : sizes)
    text.append(text.empty() ? "[" : ",").append(std::to_string(size));
  return text + "]";
}

std::string attributes_of(const Axes& axes) {
  return " kernel_shape=" + list_of(sizes_of({}, axes, &Axis::kernel)) +
         " strides=" + list_of(sizes_of({}, axes, &Axis::stride)) +
         " dilations=" + list_of(sizes_of({}, axes, &Axis::dilation)) +
         " pads=" + list_of(sizes_of(sizes_of({}, axes, &Axis::pad_begin), axes, &Axis::pad_end));
}

constexpr size_t outside = SIZE_MAX;

// The pixel of `image` under one tap of the window at one pixel of `windows`. Both have two
// leading axes, which are ignored.
size_t pixel_under(const Axes& axes, const Shape& windows, size_t window, size_t tap,
                   const Shape& image) {
  size_t pixel = 0;
  for (size_t i = axes.size(), step = 1; i-- > 0; step *= image[i + 2]) {
    const Axis& axis = axes[i];
    // A position before the image wraps round to a large one.
    const size_t at =
        window % windows[i + 2] * axis.stride + tap % axis.kernel * axis.dilation - axis.pad_begin;
    if (at >= image[i + 2]) return outside;
    pixel += at * step;
    window /= windows[i + 2];
    tap /= axis.kernel;
  }
  return pixel;
}

size_t pixels_of(const Shape& shape) { return shape.elements(2, shape.rank()); }

// `inputs` and `outputs` are the channels of one group.
void check_convolution(bool transposes, size_t groups, size_t inputs, size_t outputs,
                       const Axes& axes) {
  const Shape x_shape = sizes_of({2, groups * inputs}, axes, &Axis::input);
  const Shape w_shape =
      sizes_of(transposes ? Shape{groups * inputs, outputs} : Shape{groups * outputs, inputs}, axes,
               &Axis::kernel);
  Shape y_shape{2, groups * outputs};
  for (const Axis& axis : axes) {
    y_shape.push_back(transposes ? axis.transposed_output() : axis.output());
  }
  std::string model = transposes ? "ConvTranspose" : "Conv";
  std::vector<Tensor> operands;
  for (const Shape& shape : {x_shape, w_shape, Shape{groups * outputs}}) {
    const std::string text = "float32" + list_of(shape);
    operands.push_back(parse_tensor(text));
    model += " " + text;
  }
  model += attributes_of(axes) + " group=" + std::to_string(groups);
  if (transposes) model += " output_padding=" + list_of(sizes_of({}, axes, &Axis::output_padding));

  const auto x = operands[0].elements<float>();
  const auto w = operands[1].elements<float>();
  const Shape& windows = transposes ? x_shape : y_shape;
  const size_t taps = pixels_of(w_shape);
  Doubles y(y_shape.elements());
  for (size_t plane = 0; plane < 2 * groups * outputs; ++plane) {
    double* const out = &y[plane * pixels_of(y_shape)];
    const size_t channel = plane % (groups * outputs);
    std::fill_n(out, pixels_of(y_shape), operands[2].elements<float>()[channel]);
    for (size_t i = 0; i < inputs; ++i) {
      const float* in = &x[(plane / outputs * inputs + i) * pixels_of(x_shape)];
      const size_t filter = transposes
                                ? (channel / outputs * inputs + i) * outputs + plane % outputs
                                : channel * inputs + i;
      for (size_t at = 0; at < pixels_of(windows) * taps; ++at) {
        const size_t window = at / taps;
        const size_t pixel =
            pixel_under(axes, windows, window, at % taps, transposes ? y_shape : x_shape);
        if (pixel == outside) continue;
        out[transposes ? pixel : window] +=
            double{in[transposes ? window : pixel]} * w[filter * taps + at % taps];
      }
    }
  }
  check_close(model, y_shape, y, {1e-5});
}

// A float32 tensor with many ties, and with NaN and both infinities at a few places.
std::string with_special_values(const Shape& shape) {
  std::string text = "float32" + list_of(shape);
  const size_t count = shape.elements();
  for (size_t i = 0; i < count; ++i) {
    text += i == 0 ? ":" : ",";
    text += i == count / 7                     ? "inf"
            : i == count / 3                   ? "-inf"
            : i == count - 3 || i == count - 2 ? "nan"
                                               : std::to_string(i * i % 23);
  }
  return text;
}

void check_pooling(const Axes& axes, size_t channels = 5, bool has_special_values = false) {
  const Shape x_shape = sizes_of({2, channels}, axes, &Axis::input);
  Shape y_shape{2, channels};
  for (const Axis& axis : axes) y_shape.push_back(axis.output());
  const std::string input =
      has_special_values ? with_special_values(x_shape) : "float32" + list_of(x_shape);
  const Tensor x = parse_tensor(input);
  const size_t taps = sizes_of({}, axes, &Axis::kernel).elements();
  Doubles peaks, indices, means, padded_means, magnitudes;
  for (size_t at = 0; at < y_shape.elements(); ++at) {
    double peak = -infinity, index = -1, sum = 0, magnitude = 0, count = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      const size_t pixel = pixel_under(axes, y_shape, at % pixels_of(y_shape), tap, x_shape);
      if (pixel == outside) continue;
      const size_t source = at / pixels_of(y_shape) * pixels_of(x_shape) + pixel;
      const double value = x.elements<float>()[source];
      if (index < 0 || value > peak || (std::isnan(value) && !std::isnan(peak))) {
        peak = value;
        index = static_cast<double>(source);
      }
      magnitude += std::abs(value);
      sum += value;
      ++count;
    }
    peaks.push_back(peak);
    indices.push_back(index);
    magnitudes.push_back(magnitude);
    means.push_back(sum / count);
    padded_means.push_back(sum / static_cast<double>(taps));
  }
  const std::string rest = input + attributes_of(axes);
  check_close("MaxPool " + rest, y_shape, peaks, {});
  check_close("AveragePool " + rest, y_shape, means, {1e-6});
  check_close("AveragePool " + rest + " count_include_pad=1", y_shape, padded_means, {1e-6});
  check_close("LpPool " + rest + " p=1", y_shape, magnitudes, {1e-6});
  check_close("m i = MaxPool " + rest + "; Cast i to=1", y_shape, indices, {});
  const std::string wide = "d = Cast " + input + " to=11; m = ";
  check_close(wide + "MaxPool d" + attributes_of(axes) + "; Cast m to=1", y_shape, peaks, {});
  check_close(wide + "AveragePool d" + attributes_of(axes) + "; Cast m to=1", y_shape, means,
              {1e-6});
}

const Axes geometries[] = {
    {{9, 3}},
    {{11, 4, 3, 2, 2, 1, 2}},
    {{3, 1}, {5, 1}},
    {{4, 1, 2}, {5, 1, 2}},
    {{4, 3, 1, 1, 1, 1}, {6, 3, 1, 1, 1, 1}},
    {{5, 3, 2, 1, 0, 1, 1}, {7, 2, 1, 3, 1, 0}},
    {{1, 3, 1, 1, 1, 1}, {1, 3, 2, 1, 1, 1}},
    {{3, 2, 1, 1, 1, 0}, {3, 2, 2}, {4, 2, 1, 2, 0, 1}},
    {{1, 1}, {2, 2}, {3, 2}},
    {{5, 2, 1, 3, 0, 1}, {4, 2, 2}},
    {{5, 2, 2, 2}, {4, 2, 1, 2}, {2, 1}},
};

TEST_CASE("Conv and ConvTranspose match their definitions, from 1-D to 3-D") {
  for (const bool transposes : {false, true}) {
    for (const Axes& axes : geometries) {
      check_convolution(transposes, 1, 3, 17, axes);
      check_convolution(transposes, 2, 2, 3, axes);
      check_convolution(transposes, 9, 1, 1, axes);
      check_convolution(transposes, 3, 1, 2, axes);
    }
    check_convolution(transposes, 1, 2, 2, {{261, 3, 2, 1, 1, 1}});
  }
}

TEST_CASE("pooling matches its definition, from 1-D to 3-D") {
  for (const Axes& axes : geometries) check_pooling(axes);
  check_pooling(geometries[5], 9);
}

// These have enough windows to be planar, and the first two have several tiles.
const Axes planar_geometries[] = {
    {{2100, 7, 3, 2, 4, 9, 1}},
    {{70, 3, 2, 1, 1, 1}, {61, 2, 2, 1, 0, 1, 1}},
    {{9, 3, 1, 1, 1, 1}, {21, 3, 1, 1, 1, 1}},
    {{9, 1}, {31, 1}},
    {{12, 2, 1, 3, 4, 0}, {47, 2, 3, 1, 5, 2}},
    {{90, 5, 1, 1, 2, 2}, {1, 1}},
    {{3, 2, 2, 1, 1, 0}, {7, 2, 1, 2, 1, 1}, {19, 3, 1, 1, 0, 2}},
};

TEST_CASE("convolutions with few channels match their definitions") {
  for (const bool transposes : {false, true}) {
    for (const Axes& axes : planar_geometries) {
      check_convolution(transposes, 2, 3, 2, axes);
      check_convolution(transposes, 3, 1, 1, axes);
    }
    check_convolution(transposes, 1, 1, 9, planar_geometries[2]);
    check_convolution(transposes, 1, 13, 1, {{3, 2}, {1100, 2, 1, 1, 1, 0}});
  }
}

TEST_CASE("taps may lie far out in the padding") {
  // One tap meets the image: the middle one, the first, the last, in part, or none.
  for (const Axis& axis : Axes{{5, 3, 1, 900, 900, 900},
                               {5, 3, 1, 900, 0, 1800},
                               {5, 3, 2, 900, 1800, 0},
                               {5, 3, 1, 900, 897, 902},
                               {5, 3, 3, 900, 904, 896},
                               {5, 3, 1, 900, 450, 1350},
                               {5, 3, 1, 10, 10, 10},
                               {5, 3, 1, 11, 11, 11}}) {
    check_convolution(false, 1, 2, 3, {axis, axis});
    check_convolution(false, 2, 1, 1, {axis});
  }
  const std::string far = " dilations=[30000,30000] pads=[30000,30000,30000,30000]";
  check_gives("Conv float32[1,1,1,2]:1,2 float32[1,1,3,3]:1,2,3,4,5,6,7,8,9" + far,
              "float32[1,1,1,2]:5,10");
  check_gives("ConvInteger uint8[1,1,1,2]:2,3 int8[1,1,3,3]:1,2,3,4,5,6,7,8,9 uint8[]:1" + far,
              "int32[1,1,1,2]:5,10");
}

TEST_CASE("an infinite weight of ConvTranspose reaches only what its tap does") {
  std::string ones = "float32[1,1,100]:1";
  for (int i = 1; i < 100; ++i) ones += ",1";
  Doubles expected(101, infinity);
  expected.back() = 2;
  check_close("ConvTranspose " + ones + " float32[1,1,2]:inf,2", {1, 1, 101}, expected, {});
}

TEST_CASE("pooling with few channels matches its definition") {
  for (const Axes& axes : planar_geometries) check_pooling(axes, 1, /*has_special_values=*/true);
  check_pooling(planar_geometries[2], 3);
}

TEST_CASE("wide and large windows match their definition") {
  for (const Axes& axes :
       {Axes{{90, 32}}, Axes{{90, 64, 1, 1, 40, 23}}, Axes{{190, 143, 1, 1, 2, 71}},
        Axes{{250, 83, 2, 2, 90, 70}}, Axes{{9, 7, 1, 1, 3, 3}, {11, 7, 1, 1, 3, 3}},
        Axes{{20, 19, 1, 1, 9, 9}, {5, 3, 1, 1, 4, 1}},
        Axes{{4, 3, 1, 1, 1, 1}, {4, 4, 1, 1, 2, 1}, {5, 4, 1, 1, 1, 2}}, Axes{{8, 8}, {9, 9}},
        Axes{{12, 4, 4}, {32, 16, 16}}, Axes{{130, 65, 65}}, Axes{{131, 65, 65}}}) {
    check_pooling(axes, 2, /*has_special_values=*/true);
  }
}

TEST_CASE("MaxPool's indices may count by columns") {
  check_gives(
      "y i = MaxPool int8[1,2,2,3]:1,5,2,3,4,6,9,1,1,1,1,7 kernel_shape=[2,2] storage_order=1",
      "int8[1,2,1,2]:5,6,9,7 int64[1,2,1,2]:2,5,6,11");
  check_gives(
      "y i = MaxPool float64[1,1,2,5]:1,5,2,3,4,6,0,2,7,1 kernel_shape=[2,1] storage_order=1",
      "float64[1,1,1,5]:6,5,2,7,4 int64[1,1,1,5]:1,2,4,7,8");
}

TEST_CASE("auto_pad puts the odd pad at the end that it names") {
  const std::string conv = "Conv float32[1,1,4]:1,2,3,4 float32[1,1,2]:1,10 ";
  check_gives(conv + "auto_pad=SAME_UPPER", "float32[1,1,4]:21,32,43,4");
  check_gives(conv + "auto_pad=SAME_LOWER", "float32[1,1,4]:10,21,32,43");
  check_gives(conv + "auto_pad=VALID", "float32[1,1,3]:21,32,43");
  check_gives(conv + "auto_pad=SAME_UPPER strides=[3]", "float32[1,1,2]:21,4");
  check_gives(conv + "auto_pad=SAME_UPPER dilations=[2]", "float32[1,1,4]:20,31,42,3");
  const std::string transposed =
      "ConvTranspose float32[1,1,2]:1,10 float32[1,1,3]:1,2,3 strides=[2] ";
  check_gives(transposed + "auto_pad=SAME_UPPER", "float32[1,1,4]:1,2,13,20");
  check_gives(transposed + "auto_pad=SAME_LOWER", "float32[1,1,4]:2,13,20,30");
  check_gives(transposed + "output_shape=[6]", "float32[1,1,6]:1,2,13,20,30,0");
}

TEST_CASE("ceil_mode adds a partial window, but none that starts in the padding") {
  const std::string rest = " float32[1,1,5]:1,2,3,4,6 kernel_shape=[2] strides=[2] ceil_mode=1";
  check_gives("MaxPool" + rest, "float32[1,1,3]:2,4,6");
  check_gives("MaxPool" + rest + " pads=[1,1]", "float32[1,1,3]:1,3,6");
  check_gives("AveragePool" + rest + " count_include_pad=1", "float32[1,1,3]:1.5,3.5,6");
  check_gives("AveragePool" + rest + " count_include_pad=1 pads=[0,1]", "float32[1,1,3]:1.5,3.5,3");
}

TEST_CASE("pooling takes bytes, and whole images") {
  check_gives("MaxPool int8[1,1,2]:-128,-5 kernel_shape=[2] pads=[1,0]", "int8[1,1,2]:-128,-5");
  check_gives("GlobalAveragePool float32[1,2,1,2]:1,2,3,5", "float32[1,2,1,1]:1.5,4");
  check_gives("GlobalMaxPool float32[1,2,2]:1,2,-3,-5", "float32[1,2,1]:2,-3");
}

TEST_CASE("the maximum of nothing but padding is the least int8, in every kernel") {
  const std::string padded = " int8[1,1,1]:-5 kernel_shape=[1] pads=[1,0]";
  check_gives("MaxPool" + padded, "int8[1,1,2]:-128,-5");
  check_gives("y i = MaxPool" + padded, "int8[1,1,2]:-128,-5 int64[1,1,2]:-1,0");
  check_gives("MaxPool int8[1,1,1,1,1]:-5 kernel_shape=[1,1,1] pads=[1,0,0,0,0,0]",
              "int8[1,1,2,1,1]:-128,-5");
  check_gives("m = MaxPool int8[1,1,500] kernel_shape=[2] pads=[2,0]; Slice m [0] [1] [2]",
              "int8[1,1,1]:-128");
}

TEST_CASE("window operators take empty tensors") {
  check_gives("Conv float32[0,2,3] float32[4,2,2]", "float32[0,4,2]");
  check_gives("Conv float32[1,0,2] float32[2,0,1] [1.0,2]", "float32[1,2,2]:1,1,2,2");
  check_gives("Conv float32[1,1,0] float32[1,1,1] [7.0] pads=[1,1]", "float32[1,1,2]:7,7");
  check_gives("ConvTranspose float32[0,2,3] float32[2,4,2]", "float32[0,4,4]");
  check_gives("ConvTranspose float32[1,0,2] float32[0,1,1] [7.0]", "float32[1,1,2]:7,7");
  check_gives("MaxPool float32[0,2,3] kernel_shape=[2]", "float32[0,2,2]");
}

TEST_CASE("window operators refuse what does not fit") {
  const std::string conv = "Conv float32[1,2,4] float32[4,2,3] ";
  check_fails(conv + "float32[3]", "badShape...bias must have shape [4]");
  check_fails(conv + "group=3", "badAttribute...group 3");
  check_fails(conv + "group=0", "badAttribute...group 0");
  check_fails(conv + "strides=[0]", "badAttribute...strides [0]");
  check_fails(conv + "pads=[1]", "badAttribute...2 entries");
  check_fails(conv + "kernel_shape=[2]", "badAttribute...kernel_shape");
  check_fails(conv + "dilations=[2]", "badShape...a window of 5 does not fit an axis of 4");
  check_fails(conv + "pads=[2147483647,2147483647]", "limit");
  check_fails("MaxPool float32[1,1,4] kernel_shape=[0]", "badShape...empty");
}

}  // namespace
}  // namespace fourlane::test
