#include "kernels/portable/image/mix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

template <class Real>
using FourVectors = std::array<Vector<Real>, 4>;

// Keeps four vectors of sums in registers. The last four of a row overlap those before.
template <class Source, class Real, class Read>
[[gnu::always_inline]] inline void mix_wide(const Mix mix, const std::byte* x, std::byte* y,
                                            Read read) {
  constexpr size_t lanes = lanes_of<Real>;
  struct Tap {
    const Source* row;
    Vector<Real> weight;
  };
  const auto add = [&](const Tap& tap, size_t column, FourVectors<Real>& sums) {
    const FourVectors<Real> values = read(tap.row + column);
    for (size_t v = 0; v < 4; ++v) sums[v] += values[v] * tap.weight;
  };
  const auto write_row = [&](Real* row, auto add_taps) {
    for (size_t done = 0; done < mix.width; done += 4 * lanes) {
      const size_t column = std::min(done, mix.width - 4 * lanes);
      FourVectors<Real> sums{};
      add_taps(column, sums);
      for (size_t v = 0; v < 4; ++v) store(row + column + v * lanes, sums[v]);
    }
  };
  for (size_t plane = 0; plane < mix.planes; ++plane) {
    const Source* const from = reinterpret_cast<const Source*>(x) + plane * mix.x_plane_stride;
    Real* to = reinterpret_cast<Real*>(y) + plane * mix.y_plane_stride;
    for (size_t i = 0; i < mix.positions; ++i) {
      const size_t first_tap = i * mix.most_taps;
      const size_t last_tap = first_tap + mix.counts[i];
      Real* const row = to + i * mix.y_row_stride;
      const auto tap = [&](size_t k) {
        return Tap{from + mix.rows[k] * mix.width, splat(static_cast<Real>(mix.weights[k]))};
      };
      // Linear interpolation has two taps, which can stay in registers too.
      if (last_tap == first_tap + 2) {
        const Tap a = tap(first_tap);
        const Tap b = tap(first_tap + 1);
        write_row(row, [&](size_t column, FourVectors<Real>& sums) {
          add(a, column, sums);
          add(b, column, sums);
        });
      } else {
        write_row(row, [&](size_t column, FourVectors<Real>& sums) {
          for (size_t k = first_tap; k < last_tap; ++k) add(tap(k), column, sums);
        });
      }
    }
  }
}

template <class Real>
void mix_rows(const Mix& mix, const std::byte* x, std::byte* y) {
  mix_wide<Real, Real>(mix, x, y, [](const Real* from) {
    constexpr size_t lanes = lanes_of<Real>;
    return FourVectors<Real>{load<Real>(from), load<Real>(from + lanes),
                             load<Real>(from + 2 * lanes), load<Real>(from + 3 * lanes)};
  });
}

// A line is one column of one plane. Each lane takes a line, and spare lanes repeat the last.
void mix_four_lines(const Mix& given, const std::byte* x, std::byte* y) {
  const Mix mix = given;
  const size_t lines = mix.planes * mix.width;
  for (size_t first = 0; first < lines; first += 4) {
    const float* from[4];
    float* to[4];
    for (size_t lane = 0; lane < 4; ++lane) {
      const size_t line = std::min(first + lane, lines - 1);
      const size_t plane = line / mix.width;
      from[lane] =
          reinterpret_cast<const float*>(x) + plane * mix.x_plane_stride + line % mix.width;
      to[lane] = reinterpret_cast<float*>(y) + plane * mix.y_plane_stride + line % mix.width;
    }
    for (size_t i = 0; i < mix.positions; ++i) {
      Vector<float> sums{};
      for (size_t k = i * mix.most_taps, last = k + mix.counts[i]; k < last; ++k) {
        const size_t at = mix.rows[k] * mix.width;
        sums += Vector<float>{from[0][at], from[1][at], from[2][at], from[3][at]} *
                static_cast<float>(mix.weights[k]);
      }
      for (size_t lane = 0; lane < 4; ++lane) to[lane][i * mix.y_row_stride] = sums[lane];
    }
  }
}

// Sums in float64.
template <class Real>
void mix_each_line(const Mix& given, const std::byte* x, std::byte* y) {
  const Mix mix = given;
  for (size_t line = 0; line < mix.planes * mix.width; ++line) {
    const size_t plane = line / mix.width;
    const Real* from =
        reinterpret_cast<const Real*>(x) + plane * mix.x_plane_stride + line % mix.width;
    Real* to = reinterpret_cast<Real*>(y) + plane * mix.y_plane_stride + line % mix.width;
    for (size_t i = 0; i < mix.positions; ++i) {
      double sum = 0;
      for (size_t k = i * mix.most_taps, last = k + mix.counts[i]; k < last; ++k)
        sum += mix.weights[k] * from[mix.rows[k] * mix.width];
      to[i * mix.y_row_stride] = static_cast<Real>(sum);
    }
  }
}

}  // namespace

MixKernel* mix_kernel(const Mix& mix, bool is_double) {
  // Longer sums of single elements are kept in float64, for their accuracy.
  constexpr size_t most_float_taps = 256;
  if (mix.width >= wide_row) return is_double ? mix_rows<double> : mix_rows<float>;
  if (is_double) return mix_each_line<double>;
  const bool fills_lanes = mix.planes * mix.width > 1;
  return fills_lanes && mix.most_taps <= most_float_taps ? mix_four_lines : mix_each_line<float>;
}

// A byte becomes a float as the low bits of 2^23, which is then taken off again.
void mix_byte_rows(const Mix& mix, const std::byte* x, std::byte* y) {
  const Vector<uint8_t> sign_bits = splat(mix.sign_bit);
  const float origin = 0x1p23f + static_cast<float>(mix.sign_bit);
  const auto high_halves = splat(static_cast<uint16_t>(std::bit_cast<uint32_t>(origin) >> 16));
  mix_wide<uint8_t, float>(mix, x, y, [&](const uint8_t* from) {
    const Vector<uint8_t> bytes = load<uint8_t>(from) ^ sign_bits;
    const Vector<uint8_t> zeros{};
    const auto low = reinterpret_cast<Vector<uint16_t>>(__builtin_shufflevector(
        bytes, zeros, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    const auto high = reinterpret_cast<Vector<uint16_t>>(__builtin_shufflevector(
        bytes, zeros, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
    const auto floats = [&](Vector<uint16_t> halves) {
      return reinterpret_cast<Vector<float>>(halves) - origin;
    };
    return FourVectors<float>{
        floats(__builtin_shufflevector(low, high_halves, 0, 8, 1, 9, 2, 10, 3, 11)),
        floats(__builtin_shufflevector(low, high_halves, 4, 12, 5, 13, 6, 14, 7, 15)),
        floats(__builtin_shufflevector(high, high_halves, 0, 8, 1, 9, 2, 10, 3, 11)),
        floats(__builtin_shufflevector(high, high_halves, 4, 12, 5, 13, 6, 14, 7, 15))};
  });
}

}  // namespace fourlane::kernels::portable
