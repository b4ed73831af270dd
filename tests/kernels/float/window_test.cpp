#include <algorithm>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

// `extra` windows reach past the padding, as rounding up makes them.
WindowAxis axis_of(size_t input, size_t kernel, size_t stride, size_t dilation, size_t pad_begin,
                   size_t pad_end, size_t extra = 0) {
  const size_t slack = input + pad_begin + pad_end - (kernel - 1) * dilation - 1;
  return {input, slack / stride + 1 + extra, kernel, stride, dilation, pad_begin, pad_end};
}

struct Totals {
  double weighted = 0, sum = 0, peak = -infinity;
  double inside = 0, with_padding = 0;
};

Totals totals_at(const Window& window, const float* image, const float* weights, size_t row,
                 size_t column) {
  const auto& [y, x, channels, first_row, last_row] = window;
  Totals totals;
  for (size_t tap = 0; tap < y.kernel * x.kernel; ++tap) {
    const size_t padded_y = row * y.stride + tap / x.kernel * y.dilation;
    const size_t padded_x = column * x.stride + tap % x.kernel * x.dilation;
    totals.with_padding += padded_y < y.pad_begin + y.input + y.pad_end &&
                           padded_x < x.pad_begin + x.input + x.pad_end;
    // A position before the image wraps round to a large one.
    const size_t in_y = padded_y - y.pad_begin;
    const size_t in_x = padded_x - x.pad_begin;
    if (in_y >= y.input || in_x >= x.input) continue;
    const double value = image[(in_y * x.input + in_x) * channels];
    totals.weighted += value * weights[tap * channels];
    totals.sum += value;
    if (std::isnan(value) || value > totals.peak) totals.peak = value;
    ++totals.inside;
  }
  return totals;
}

// `special`, if it is not 0, replaces an element in the middle of the image.
void check_windows(const KernelSet& set, const Window& window, float special = 0) {
  const auto& [y, x, channels, first_row, last_row] = window;
  INFO(y.input, " x ", x.input, " x ", channels, ", kernel ", x.kernel, ", stride ", x.stride);
  const Guarded image(random_floats(y.input * x.input * channels, 1));
  if (special != 0) image[image.size() / 2] = special;
  const Guarded weights(random_floats(y.kernel * x.kernel * channels, 2));
  const Guarded bias(random_floats(channels, 3));

  Doubles plain, clamped, peaks, means, padded_means;
  for (size_t i = 0; i < y.output * x.output * channels; ++i) {
    const size_t c = i % channels;
    const Totals totals = totals_at(window, image.data() + c, weights.data() + c,
                                    i / channels / x.output, i / channels % x.output);
    plain.push_back(totals.weighted);
    clamped.push_back(std::clamp(totals.weighted + bias[c], -0.5, 0.75));
    peaks.push_back(totals.peak);
    means.push_back(totals.sum / totals.inside);
    padded_means.push_back(totals.sum / totals.with_padding);
  }
  const Guarded out(plain.size());
  set.depthwise(window, image.data(), weights.data(), nullptr, {}, out.data());
  CHECK_CLOSE(out, plain, {2e-6});
  set.depthwise(window, image.data(), weights.data(), bias.data(), {-0.5f, 0.75f}, out.data());
  CHECK_CLOSE(out, clamped, {2e-6});
  set.pool(window, Pooling::max, image.data(), out.data());
  CHECK_CLOSE(out, peaks);
  set.pool(window, Pooling::average, image.data(), out.data());
  CHECK_CLOSE(out, means, {3e-7});
  set.pool(window, Pooling::average_with_padding, image.data(), out.data());
  CHECK_CLOSE(out, padded_means, {3e-7});
}

TEST_CASE("depthwise and pooling match float64 for every count of channels") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t channels : edge_lengths) {
      check_windows(set, {axis_of(3, 3, 1, 1, 1, 1), axis_of(9, 3, 1, 1, 1, 1), channels});
    }
  });
}

TEST_CASE("depthwise and pooling match float64 for every width, stride and padding") {
  for_each_kernel_set([](const KernelSet& set) {
    for (size_t width = 1; width <= 14; ++width) {
      check_windows(set, {{}, axis_of(width, 1, 1, 1, 0, 0), 9});
      check_windows(set, {axis_of(4, 2, 2, 1, 0, 1), axis_of(width, 3, 2, 1, 2, 0), 9});
      check_windows(set, {axis_of(5, 2, 1, 3, 1, 0), axis_of(width, 3, 1, 2, 2, 2), 9});
      check_windows(set, {axis_of(2, 5, 1, 1, 2, 2), axis_of(width, 5, 3, 1, 4, 4), 9});
      check_windows(set, {axis_of(4, 3, 2, 1, 1, 1, 1), axis_of(width, 3, 2, 1, 1, 1, 1), 9});
      // Some of these windows hold only padding.
      check_windows(set, {axis_of(1, 2, 1, 3, 2, 2), axis_of(width, 2, 1, 1, 3, 3), 9});
    }
  });
}

TEST_CASE("NaN and infinity reach exactly the windows that hold them") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const float special : {not_a_number, infinity, -infinity}) {
      check_windows(set, {axis_of(5, 3, 1, 1, 1, 1), axis_of(11, 3, 1, 1, 1, 1), 19}, special);
    }
  });
}

TEST_CASE("depthwise filters of 3 and 5 match float64 at both strides") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t kernel : {3, 5}) {
      for (const size_t stride : {1, 2}) {
        for (size_t width = 7; width <= 25; width += 3) {
          check_windows(set, {axis_of(5, kernel, stride, 1, 1, 2),
                              axis_of(width, kernel, stride, 1, 2, 1), 11});
        }
      }
    }
  });
}

}  // namespace
}  // namespace fourlane::test
