// Winograd's convolution of 8-bit values, in tiles of 2x2. With the filters' transform doubled
// along both axes, every factor is a 16-bit integer, and the sums are exactly four times the true
// ones.
#include <algorithm>

#include "kernels/common/tiling.h"
#include "kernels/quantized/epilogue.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// A tile's transform has 4 x 4 points.
constexpr size_t points = 16;
constexpr size_t group_tiles = 4;

using GroupSums = int32_t[points][group_tiles][panel_width];

// The bytes of one panel: [point][pair of inputs][column][2].
size_t panel_bytes(size_t inputs) { return points * inputs * panel_width * sizeof(int16_t); }

void transform_taps(const int32_t* taps, size_t step, int32_t* to, size_t to_step) {
  to[0] = 2 * taps[0];
  to[to_step] = taps[0] + taps[step] + taps[2 * step];
  to[2 * to_step] = taps[0] - taps[step] + taps[2 * step];
  to[3 * to_step] = 2 * taps[2 * step];
}

// Each 32-bit lane holds two channels of 16 bits. `lift` and `top` are added to keep both halves
// positive, so that a subtraction in one never borrows from the other.
[[gnu::noinline]] void transform_input(const uint8_t* corner, size_t inputs, size_t line,
                                       bool is_signed, int16_t* to) {
  const auto pair = [](int32_t half) { return Ints(half * 0x10001); };
  const Ints to_unsigned = pair(is_signed ? 0x80 : 0);
  const Ints low_bytes = pair(0xff);
  const Ints lift = pair(0x100);
  const Ints top = static_cast<int32_t>(0x80008000);
  for (size_t c = 0; c < inputs; c += 2 * lanes) {
    Ints down[4][4];
    for (size_t x = 0; x < 4; ++x) {
      Ints d[4];
      for (size_t y = 0; y < 4; ++y) {
        const auto* const from =
            reinterpret_cast<const int8_t*>(corner + y * line + x * inputs + c);
        d[y] = (load_pairs(from) & low_bytes) ^ to_unsigned;
      }
      down[0][x] = d[0] + lift - d[2];
      down[1][x] = d[1] + d[2] + lift;
      down[2][x] = d[2] + lift - d[1];
      down[3][x] = d[1] + lift - d[3];
    }
    for (size_t y = 0; y < 4; ++y) {
      const Ints* const d = down[y];
      const Ints across[] = {d[0] + top - d[2], d[1] + d[2] + top - lift - lift, d[2] + top - d[1],
                             d[1] + top - d[3]};
      for (size_t x = 0; x < 4; ++x) store_words(to + (4 * y + x) * inputs + c, across[x] ^ top);
    }
  }
}

// The tiles are [tile][point][input].
[[gnu::noinline]] void multiply_group(const int16_t* tiles, size_t inputs, const std::byte* panel,
                                      GroupSums& out) {
  const int16_t* a[group_tiles];
  for (size_t t = 0; t < group_tiles; ++t) a[t] = tiles + t * points * inputs;
  for (auto& point : out) {
    Ints sums[group_tiles][2];
    for (auto& tile : sums) tile[0] = tile[1] = 0;
#pragma GCC unroll 1
    for (const std::byte* const end = panel + panel_bytes(inputs) / points; panel != end;
         panel += 8 * lanes) {
      const Ints weights[] = {load_words(panel), load_words(panel + 4 * lanes)};
      for (size_t t = 0; t < group_tiles; ++t) {
        const Ints data = repeat_word(reinterpret_cast<const uint8_t*>(a[t]));
        a[t] += 2;
        for (size_t v = 0; v < 2; ++v) sums[t][v] = sums[t][v] + dot_pairs(data, weights[v]);
      }
    }
    for (size_t t = 0; t < group_tiles; ++t) {
      for (size_t v = 0; v < 2; ++v) store_words(point[t] + v * lanes, sums[t][v]);
    }
  }
}

[[gnu::noinline]] void transform_output(const GroupSums& sums, size_t tile, int32_t* corner,
                                        size_t pixel, size_t line) {
  for (size_t i = 0; i < panel_width; i += lanes) {
    Ints down[2][4];
    for (size_t x = 0; x < 4; ++x) {
      const auto at = [&](size_t y) { return load_words(sums[4 * y + x][tile] + i); };
      down[0][x] = at(0) + at(1) + at(2);
      down[1][x] = at(1) - at(2) - at(3);
    }
    for (size_t y = 0; y < 2; ++y) {
      const Ints* const d = down[y];
      store_words(corner + y * line + i, (d[0] + d[1] + d[2]) >> 2);
      store_words(corner + y * line + pixel + i, (d[1] - d[2] - d[3]) >> 2);
    }
  }
}

}  // namespace

void pack_quantized_filters(size_t outputs, size_t inputs, const int8_t* filters,
                            std::byte* packed) {
  const size_t columns = rounded_up(outputs, panel_width);
  auto* const weights = reinterpret_cast<int16_t*>(packed);
  auto* const totals = reinterpret_cast<int32_t*>(weights + columns * points * inputs);
  for (size_t n = 0; n < columns; ++n) {
    totals[n] = 0;
    for (size_t k = 0; k < inputs; ++k) {
      int32_t taps[9];
      int32_t down[12];
      int32_t transformed[points];
      for (size_t i = 0; i < 9; ++i)
        totals[n] += taps[i] = n < outputs ? int32_t{filters[(n * inputs + k) * 9 + i]} : 0;
      for (size_t x = 0; x < 3; ++x) transform_taps(taps + x, 3, down + x, 3);
      for (size_t y = 0; y < 4; ++y) transform_taps(down + 3 * y, 1, transformed + 4 * y, 1);
      int16_t* const to = weights + n / panel_width * points * inputs * panel_width +
                          (k / 2 * panel_width + n % panel_width) * 2 + k % 2;
      for (size_t i = 0; i < points; ++i)
        to[i * inputs * panel_width] = static_cast<int16_t>(transformed[i]);
    }
  }
}

void quantized_winograd(const QuantizedBand& band, const uint8_t* image, const std::byte* packed,
                        const QuantizedEpilogue& epilogue, std::byte* scratch, void* c) {
  const size_t across = (band.width + 1) / 2;
  const size_t count = (band.height + 1) / 2 * across;
  const size_t columns = rounded_up(band.outputs, panel_width);
  const size_t tile_size = points * band.inputs;
  const size_t line = (2 * across + 2) * band.inputs;
  auto* const tiles = reinterpret_cast<int16_t*>(scratch);
  auto* const raw = reinterpret_cast<int32_t*>(tiles + rounded_up(count, group_tiles) * tile_size);
  const size_t raw_line = 2 * across * columns;
  for (size_t i = 0; i < rounded_up(count, group_tiles); ++i) {
    const size_t t = std::min(i, count - 1);
    transform_input(image + 2 * (t / across * line + t % across * band.inputs), band.inputs, line,
                    band.is_signed, tiles + i * tile_size);
  }
  const size_t size = panel_bytes(band.inputs);
  const size_t panels = columns / panel_width;
  alignas(64) GroupSums sums;
  for (size_t panel = 0, fetched = 0; panel < panels; ++panel) {
    fetched = fetch_ahead(packed, fetched, (panel + 1) * size, panels * size);
    for (size_t t = 0; t < count; ++t) {
      if (t % group_tiles == 0)
        multiply_group(tiles + t * tile_size, band.inputs, packed + panel * size, sums);
      transform_output(
          sums, t % group_tiles,
          raw + 2 * (t / across * raw_line + t % across * columns) + panel * panel_width, columns,
          raw_line);
    }
  }
  for (size_t y = 0; y < band.height; ++y) {
    apply_epilogue(epilogue,
                   {band.width, band.outputs, raw + y * raw_line, columns, 0,
                    -band.zero_point - (band.is_signed ? 128 : 0),
                    reinterpret_cast<const int32_t*>(packed + panels * size)},
                   y * band.width, 0, c, band.outputs);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
