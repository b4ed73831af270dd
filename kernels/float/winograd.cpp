// The transforms of Lavin and Gray's F(2x2, 3x3) and F(4x4, 3x3), across channels. Each is written
// for one axis, and applied to the columns and then to the rows.
#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

[[gnu::always_inline]] inline void transform_filter(const Floats (&g)[3], Floats (&u)[4]) {
  const Floats ends = g[0] + g[2];
  u[0] = g[0];
  u[1] = (ends + g[1]) * 0.5f;
  u[2] = (ends - g[1]) * 0.5f;
  u[3] = g[2];
}

[[gnu::always_inline]] inline void transform_filter(const Floats (&g)[3], Floats (&u)[6]) {
  const Floats ends = g[0] + g[2];
  const Floats even = g[0] + g[2] * 4.0f;
  u[0] = g[0] * 0.25f;
  u[1] = (ends + g[1]) * (-1.0f / 6);
  u[2] = (ends - g[1]) * (-1.0f / 6);
  u[3] = (even + g[1] * 2.0f) * (1.0f / 24);
  u[4] = (even - g[1] * 2.0f) * (1.0f / 24);
  u[5] = g[2];
}

[[gnu::always_inline]] inline void transform_input(const Floats (&d)[4], Floats (&v)[4]) {
  v[0] = d[0] - d[2];
  v[1] = d[1] + d[2];
  v[2] = d[2] - d[1];
  v[3] = d[1] - d[3];
}

// Multiples are sums, which need no constant in a register.
Floats twice(Floats x) { return x + x; }

[[gnu::always_inline]] inline void transform_input(const Floats (&d)[6], Floats (&v)[6]) {
  const Floats even = d[4] - d[2];
  const Floats odd = d[3] - d[1];
  const Floats far_even = d[4] - twice(twice(d[2]));
  const Floats far_odd = d[3] - twice(twice(d[1]));
  v[0] = even + twice(twice(d[0] - d[2]));
  v[1] = far_even + far_odd;
  v[2] = far_even - far_odd;
  v[3] = even + twice(odd);
  v[4] = even - twice(odd);
  v[5] = d[5] - d[3] - twice(twice(odd));
}

[[gnu::always_inline]] inline void transform_output(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] - m[3];
}

[[gnu::always_inline]] inline void transform_output(const Floats (&m)[6], Floats (&y)[4]) {
  const Floats near_sum = m[1] + m[2];
  const Floats near_difference = m[1] - m[2];
  const Floats far_sum = m[3] + m[4];
  const Floats far_difference = twice(m[3] - m[4]);
  y[0] = m[0] + near_sum + far_sum;
  y[1] = near_difference + far_difference;
  y[2] = near_sum + twice(twice(far_sum));
  y[3] = near_difference + twice(twice(far_difference)) + m[5];
}

// Takes read(point) of a square of `From`, and calls write(point, value) for a square of `To`.
// The loops stay loops: a whole square would not fit the registers anyway.
template <size_t From, size_t To, class Transform, class Read, class Write>
[[gnu::always_inline]] inline void transform_square(Transform transform, Read read, Write write) {
  Floats halfway[To][From];
  Floats line[From];
  Floats result[To];
#pragma GCC unroll 1
  for (size_t column = 0; column < From; ++column) {
    for (size_t row = 0; row < From; ++row) line[row] = read(row * From + column);
    transform(line, result);
    for (size_t row = 0; row < To; ++row) halfway[row][column] = result[row];
  }
#pragma GCC unroll 1
  for (size_t row = 0; row < To; ++row) {
    transform(halfway[row], result);
    for (size_t column = 0; column < To; ++column) write(row * To + column, result[column]);
  }
}

// The last vector overlaps the one before it, so there must be at least `lanes` channels.
template <class Body>
[[gnu::always_inline]] inline void for_each_whole_vector(size_t channels, Body body) {
  for (size_t i = 0; i < channels; i += lanes) body(std::min(i, channels - lanes));
}

template <size_t Side>
[[gnu::noinline]] void pack_lanes(size_t count, size_t inputs, const float* filters, float* panel,
                                  size_t stride) {
  for (size_t input = 0; input < inputs; ++input) {
    float taps[9][lanes] = {};
    for (size_t lane = 0; lane < count; ++lane) {
      for (size_t tap = 0; tap < 9; ++tap)
        taps[tap][lane] = filters[(lane * inputs + input) * 9 + tap];
    }
    transform_square<3, Side + 2>(
        [](const auto& g, auto& u) { transform_filter(g, u); },
        [&](size_t tap) { return load(taps[tap]); },
        [&](size_t point, Floats u) { store(panel + point * stride + input * panel_width, u); });
  }
}

template <size_t Side>
[[gnu::noinline]] void input_tile(size_t channels, const float* const* pixels, float* points,
                                  size_t stride) {
  for_each_whole_vector(channels, [&](size_t i) {
    transform_square<Side + 2, Side + 2>(
        [](const auto& d, auto& v) { transform_input(d, v); },
        [&](size_t point) { return load(pixels[point] + i); },
        [&](size_t point, Floats v) { store(points + point * stride + i, v); });
  });
}

template <size_t Side>
[[gnu::noinline]] void output_tile(size_t channels, const float* points, size_t stride,
                                   const float* bias, const float* residual, Clamp bounds,
                                   const size_t* offsets, float* image) {
  const Floats low = bounds.low;
  const Floats high = bounds.high;
  for_each_whole_vector(channels, [&](size_t i) {
    const Floats shift = bias != nullptr ? load(bias + i) : 0.0f;
    transform_square<Side + 2, Side>(
        [](const auto& m, auto& y) { transform_output(m, y); },
        [&](size_t point) { return load(points + point * stride + i); },
        [&](size_t pixel, Floats y) {
          const size_t at = offsets[pixel];
          if (at == SIZE_MAX) return;
          y += shift;
          if (residual != nullptr) y += load(residual + at + i);
          store(image + at + i, clamp(y, low, high));
        });
  });
}

}  // namespace

void winograd_pack(size_t side, size_t outputs, size_t inputs, const float* filters, float* panels,
                   size_t stride) {
  const size_t padded = (outputs + panel_width - 1) / panel_width * panel_width;
  for (size_t first = 0; first < padded; first += lanes) {
    const size_t present = std::min(first, outputs);
    (side == 2
         ? pack_lanes<2>
         : pack_lanes<4>)(std::min(lanes, outputs - present), inputs,
                          filters + present * inputs * 9,
                          panels + first / panel_width * panel_width * inputs + first % panel_width,
                          stride);
  }
}

void winograd_input(size_t side, size_t channels, const float* const* pixels, float* points,
                    size_t stride) {
  (side == 2 ? input_tile<2> : input_tile<4>)(channels, pixels, points, stride);
}

void winograd_output(size_t side, size_t channels, const float* points, size_t stride,
                     const float* bias, const float* residual, Clamp bounds, const size_t* offsets,
                     float* image) {
  (side == 2 ? output_tile<2> : output_tile<4>)(channels, points, stride, bias, residual, bounds,
                                                offsets, image);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
