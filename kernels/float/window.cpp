// Depthwise convolution and pooling: one walk over the windows of an image, across its channels.
#include <algorithm>
#include <tuple>

#include "kernels/common/math.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// The taps of one window, along one axis, that fall inside the image.
struct Taps {
  size_t first = 0;
  size_t count = 0;
  size_t position = 0;      // Of the first, in the image.
  size_t with_padding = 0;  // How many fall inside the image or its padding.
};

[[gnu::noinline]] Taps taps_at(const WindowAxis& axis, size_t output) {
  const size_t start = output * axis.stride;
  const auto taps_before = [&](size_t end) -> size_t {
    if (end <= start) return 0;
    const size_t reach = end - start;
    return std::min(axis.kernel, axis.dilation == 1 ? reach : (reach - 1) / axis.dilation + 1);
  };
  Taps taps;
  taps.first = taps_before(axis.pad_begin);
  taps.count = taps_before(axis.pad_begin + axis.input) - taps.first;
  taps.with_padding = taps_before(axis.pad_begin + axis.input + axis.pad_end);
  if (taps.count > 0) taps.position = start + taps.first * axis.dilation - axis.pad_begin;
  return taps;
}

// What the rules need to know, besides the windows.
struct Filter {
  const float* weights = nullptr;
  const float* bias = nullptr;
  Clamp bounds = {};
  bool counts_padding = false;
};

// A rule says how a window's value starts, how a tap is added to it, and what the result is.

struct Convolve : Filter {
  static constexpr bool weighted = true;

  Floats start(size_t channel, size_t count) const {
    return bias != nullptr ? load(bias + channel, count) : 0.0f;
  }
  static Floats add(Floats sum, Floats x, Floats weight) { return mul_add(x, weight, sum); }
  Floats result(Floats sum, const Taps& /*y*/, const Taps& /*x*/) const {
    return clamp(sum, bounds.low, bounds.high);
  }
};

struct Largest : Filter {
  static constexpr bool weighted = false;

  static Floats start(size_t /*channel*/, size_t /*count*/) { return -infinity; }
  static Floats add(Floats peak, Floats x, Floats /*weight*/) { return max_or_nan(peak, x); }
  static Floats result(Floats peak, const Taps& /*y*/, const Taps& /*x*/) { return peak; }
};

struct Average : Filter {
  static constexpr bool weighted = false;

  static Floats start(size_t /*channel*/, size_t /*count*/) { return 0.0f; }
  static Floats add(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
  Floats result(Floats sum, const Taps& y, const Taps& x) const {
    return sum /
           static_cast<float>(counts_padding ? y.with_padding * x.with_padding : y.count * x.count);
  }
};

// Computes `Vectors` vectors of channels for `Pixels` neighbouring windows with the same taps.
template <size_t Pixels, size_t Vectors, class Rule>
[[gnu::always_inline]] inline void tile(const Window& window, const Rule rule, const Taps y,
                                        const Taps x, const float* image, float* out,
                                        size_t channel, size_t count) {
  const size_t channels = window.channels;
  const size_t pixel_step = window.x.stride * channels;
  const size_t tap_step = window.x.dilation * channels;
  Floats sums[Pixels][Vectors];
  for (size_t v = 0; v < Vectors; ++v) {
    const Floats start = rule.start(channel + v * lanes, count);
    for (size_t p = 0; p < Pixels; ++p) sums[p][v] = start;
  }
  for (size_t row = 0; row < y.count; ++row) {
    const size_t image_row = y.position + row * window.y.dilation;
    const float* from = image + (image_row * window.x.input + x.position) * channels + channel;
    size_t weight_at = ((y.first + row) * window.x.kernel + x.first) * channels + channel;
    for (size_t left = x.count; left > 0; --left, from += tap_step, weight_at += channels) {
      for (size_t v = 0; v < Vectors; ++v) {
        Floats weight = 0.0f;
        if constexpr (Rule::weighted) weight = load(rule.weights + weight_at + v * lanes, count);
        for (size_t p = 0; p < Pixels; ++p) {
          sums[p][v] =
              Rule::add(sums[p][v], load(from + p * pixel_step + v * lanes, count), weight);
        }
      }
    }
  }
  for (size_t p = 0; p < Pixels; ++p) {
    for (size_t v = 0; v < Vectors; ++v) {
      store(out + p * channels + channel + v * lanes, rule.result(sums[p][v], y, x), count);
    }
  }
}

// Computes all channels of one window, or of a group of them. The taps are those of the first.
using WindowKernel = void(const Window&, const Filter&, const Taps& y, const Taps& x,
                          const float* image, float* out);

// The neighbouring windows that are computed together, and the channels that this needs.
constexpr size_t group = 5;
constexpr size_t group_channels = 2 * lanes;

template <class Rule>
void one_window(const Window& given, const Filter& filter, const Taps& given_y, const Taps& given_x,
                const float* image, float* out) {
  // A store could change the originals, for all that the compiler knows.
  const auto [window, rule, y, x] = std::tuple(given, Rule{filter}, given_y, given_x);
  size_t channel = 0;
  for (; channel + 4 * lanes <= window.channels; channel += 4 * lanes)
    tile<1, 4>(window, rule, y, x, image, out, channel, lanes);
  for (; channel < window.channels; channel += lanes) {
    const size_t count = std::min(lanes, window.channels - channel);
    tile<1, 1>(window, rule, y, x, image, out, channel, count);
  }
}

// The last channels overlap those before them.
template <class Rule>
void window_group(const Window& given, const Filter& filter, const Taps& given_y,
                  const Taps& given_x, const float* image, float* out) {
  const auto [window, rule, y, x] = std::tuple(given, Rule{filter}, given_y, given_x);
  for (size_t next = 0; next < window.channels; next += group_channels) {
    const size_t channel = std::min(next, window.channels - group_channels);
    tile<group, group_channels / lanes>(window, rule, y, x, image, out, channel, lanes);
  }
}

// Neighbouring windows of a filter without dilation share most of their pixels, which are loaded
// once. It takes whole vectors of channels, and the last overlaps the one before it.
template <size_t Pixels, size_t Width, size_t Stride>
void convolve_neighbours(const Window& window, const Filter& given, const Taps& y, const Taps& x,
                         const float* image, float* out) {
  const Convolve rule{given};
  const size_t channels = window.channels;
  const size_t rows = y.count;
  const size_t row_step = window.y.dilation * window.x.input * channels;
  const float* const corner = image + (y.position * window.x.input + x.position) * channels;
  const float* const filter = rule.weights + y.first * Width * channels;
  for (size_t next = 0; next < channels; next += lanes) {
    const size_t channel = std::min(next, channels - lanes);
    Floats sums[Pixels];
    std::fill_n(sums, Pixels, rule.start(channel, lanes));
    const float* line = corner + channel;
    const float* taps = filter + channel;
    for (size_t left = rows; left > 0; --left, line += row_step) {
      Floats weights[Width];
      for (size_t k = 0; k < Width; ++k, taps += channels) weights[k] = load(taps);
      const float* from = line;
#pragma GCC unroll 32
      for (size_t i = 0; i < (Pixels - 1) * Stride + Width; ++i, from += channels) {
        const Floats pixel = load(from);
        for (size_t p = 0; p < Pixels; ++p) {
          if (i >= p * Stride && i < p * Stride + Width)
            sums[p] = mul_add(pixel, weights[i - p * Stride], sums[p]);
        }
      }
    }
    const Floats low = rule.bounds.low;
    const Floats high = rule.bounds.high;
    for (size_t p = 0; p < Pixels; ++p)
      store(out + p * channels + channel, clamp(sums[p], low, high));
  }
}

// `many` is null if it cannot take these channels.
[[gnu::noinline]] void slide(const Window& window, const Filter& filter, WindowKernel* one,
                             WindowKernel* many, const float* image, float* out) {
  const size_t width = window.x.output;
  // The windows from `begin` up to `end` have all their columns inside the image.
  const auto is_whole = [&](size_t x) { return taps_at(window.x, x).count == window.x.kernel; };
  size_t begin = 0;
  while (begin < width && !is_whole(begin)) ++begin;
  size_t end = width;
  while (end > begin && !is_whole(end - 1)) --end;
  if (end - begin < group || many == nullptr) end = begin;

  out += window.first_row * width * window.channels;
  const size_t last_row = std::min(window.last_row, window.y.output);
  for (size_t row = window.first_row; row < last_row; ++row, out += width * window.channels) {
    const Taps y = taps_at(window.y, row);
    for (size_t x = 0; x < width;) {
      if (x >= begin && x < end) {
        // The last group overlaps the one before it, to stay inside.
        x = std::min(x, end - group);
        const WindowAxis& axis = window.x;
        const Taps whole{0, axis.kernel, x * axis.stride - axis.pad_begin, axis.kernel};
        many(window, filter, y, whole, image, out + x * window.channels);
        x += group;
      } else {
        one(window, filter, y, taps_at(window.x, x), image, out + x * window.channels);
        ++x;
      }
    }
  }
}

template <class Rule>
WindowKernel* group_kernel(const Window& window) {
  return window.channels >= group_channels ? window_group<Rule> : nullptr;
}

}  // namespace

void depthwise(const Window& window, const float* image, const float* weights, const float* bias,
               Clamp bounds, float* out) {
  static constexpr WindowKernel* neighbours[2][2] = {
      {convolve_neighbours<group, 3, 1>, convolve_neighbours<group, 3, 2>},
      {convolve_neighbours<group, 5, 1>, convolve_neighbours<group, 5, 2>}};
  const WindowAxis& axis = window.x;
  const bool shares_pixels = (axis.kernel == 3 || axis.kernel == 5) && axis.stride <= 2 &&
                             axis.dilation == 1 && window.channels >= lanes;
  slide(
      window, {weights, bias, bounds}, one_window<Convolve>,
      shares_pixels ? neighbours[axis.kernel / 5][axis.stride - 1] : group_kernel<Convolve>(window),
      image, out);
}

void pool(const Window& window, Pooling pooling, const float* image, float* out) {
  if (pooling == Pooling::max) {
    slide(window, {}, one_window<Largest>, group_kernel<Largest>(window), image, out);
  } else {
    slide(window, {.counts_padding = pooling == Pooling::average_with_padding}, one_window<Average>,
          group_kernel<Average>(window), image, out);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
