// Lays out the operands of rounded_gemm().
#include "kernels/quantized/block_panels.h"

#include <algorithm>
#include <utility>

#include "kernels/common/rows.h"
#include "kernels/quantized/quantizer.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// Exchanges the bits of `mask` with those that lie `distance` above them.
uint32_t exchanged(uint32_t word, uint32_t mask, int distance) {
  const uint32_t differing = (word ^ word >> distance) & mask;
  return word ^ differing ^ differing << distance;
}

// Orders the values of a word so that each mask of the kernel picks neighbours: four for a dot
// product of bytes, and two for one of halves.
uint32_t in_kernel_order(uint32_t word, size_t bits, ByteDot dot) {
  const auto middle_bytes = [](uint32_t x) { return exchanged(x, 0x0000ff00, 8); };
  const auto middle_nibbles = [](uint32_t x) { return exchanged(x, 0x00f000f0, 4); };
  if (dot == ByteDot::none) return middle_bytes(bits == 4 ? middle_nibbles(word) : word);
  return bits == 4 ? middle_nibbles(middle_bytes(word)) : word;
}

[[gnu::noinline]] void pack_column(const BlockPanels& layout, const BlockWeights& weights,
                                   size_t column, size_t place, std::byte* to) {
  const size_t bits = layout.bits;
  const ByteDot dot = dot_for(layout);
  const int32_t offset = weight_offset(dot, bits);
  const size_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  const size_t block_words = layout.block_size * bits / 32;
  const uint8_t* from = weights.values + column * blocks * block_words * 4;
  size_t words_left = layout.groups() * (layout.group_size() * bits / 32);
  const auto put = [&](auto value) {
    std::memcpy(to + place * sizeof value, &value, sizeof value);
    to += panel_columns * sizeof value;
  };
  for (size_t block = 0; block < blocks; ++block) {
    put(weights.scales[column * blocks + block]);
    if (layout.has_zero_points) {
      const uint8_t* const zeros = weights.packed_zero_points + column * ((blocks * bits + 7) / 8);
      const uint32_t zero =
          bits == 8 ? zeros[block] : (zeros[block / 2] >> (block % 2 * 4) & 15) * 0x10001;
      // The first vector's columns come first, and so start the word.
      uint32_t word = 0;
      if (place >= lanes) std::memcpy(&word, to + place % lanes * 4, 4);
      word |= zero << (place / lanes * bits);
      std::memcpy(to + place % lanes * 4, &word, 4);
      to += panel_columns;
    }
#pragma GCC unroll 1
    for (size_t i = 0; i < block_words && words_left > 0; ++i, --words_left, from += 4) {
      uint32_t word = 0;
      std::memcpy(&word, from, 4);
      put(in_kernel_order(word, bits, dot) ^ static_cast<uint32_t>(offset) * 0x01010101u);
    }
  }
}

// A NaN or an infinity makes the scale NaN, and so reaches every result of its row.
[[gnu::always_inline]] inline void round_group(const float* x, ByteDot dot, std::byte* record) {
  // Keeps the reciprocal finite, also for a group of zeros.
  constexpr float least_peak = 1e-35f;
  Floats peak = least_peak;
  Floats zero_unless_nan = 0.0f;
  for (size_t i = 0; i < 32; i += 2 * lanes) {
    const Floats first = load(x + i);
    const Floats second = load(x + i + lanes);
    peak = max(peak, max(abs(first), abs(second)));
    zero_unless_nan += first * 0.0f + second * 0.0f;
  }
  peak = across_lanes(peak + zero_unless_nan, [](Floats a, Floats b) { return max_or_nan(a, b); });
  const Floats factor = Floats(127.0f) / peak;
  const Floats rounder = math::rounder;
  auto* const values = reinterpret_cast<uint8_t*>(record + sizeof(RoundedGroup));
  const bool widens = dot == ByteDot::none;
  // Sums of every fourth value, or every eighth.
  constexpr size_t sum_count = std::max<size_t>(lanes, 4);
  Ints sums[sum_count / lanes] = {};
  // The values are narrowed as unsigned, 128 too high, which flipping their top bits undoes.
  const Ints top_bits = static_cast<int32_t>(0x80808080);
  const auto rounded = [&](size_t i) {
    const Ints value = bits(load(x + i) * factor + rounder) - (origin_bits - 128);
    sums[i % sum_count / lanes] = sums[i % sum_count / lanes] - value;
    return value;
  };
  for (size_t i = 0; i < 32; i += 2 * lanes) {
    int8_t bytes[2 * lanes];
    store_narrowed(widens ? reinterpret_cast<uint8_t*>(bytes) : values + i, rounded(i),
                   rounded(i + lanes), top_bits);
    if (widens) store_words(values + 2 * i, load_pairs(bytes));
  }
  uint32_t parts[sum_count];
  for (size_t i = 0; i < sum_count; i += lanes) store_words(parts + i, sums[i / lanes]);
  uint32_t halves[2] = {16 * 128, 16 * 128};
  for (size_t i = 0; i < sum_count; ++i) halves[i / 2 % 2] += parts[i];
  if (dot != ByteDot::unsigned_pairs) halves[0] += std::exchange(halves[1], 0);
  const RoundedGroup group{first_lane(peak) / 127,
                           {static_cast<int16_t>(halves[0]), static_cast<int16_t>(halves[1])}};
  std::memcpy(record, &group, sizeof group);
}

[[gnu::noinline]] void round_row(const BlockPanels& layout, const float* a, std::byte* record,
                                 size_t record_stride) {
  const size_t size = layout.group_size();
  const size_t depth = layout.depth;
  const ByteDot dot = dot_for(layout);
  float padded[32] = {};
  for (size_t k = 0; k < depth; k += size, record += record_stride) {
    // A record has room for 32 values, so a shorter group is simply filled up with zeros.
    const size_t count = std::min(size, depth - k);
    if (count < 32) std::fill(std::copy_n(a + k, count, padded), padded + 32, 0.0f);
    round_group(count < 32 ? padded : a + k, dot, record);
  }
}

}  // namespace

// Columns past the last repeat it.
void pack_blocks(const BlockPanels& layout, const BlockWeights& weights, std::byte* panels) {
  const auto column_bytes = static_cast<size_t>(layout.column_bytes());
  for (size_t first = 0; first < layout.columns; first += panel_columns) {
    for (size_t i = 0; i < panel_columns; ++i) {
      pack_column(layout, weights, std::min(first + i, layout.columns - 1), i,
                  panels + first * column_bytes);
    }
  }
}

// The rows after the last whole tile are each a tile of one.
void round_rows(const BlockPanels& layout, size_t rows, const float* a, std::byte* rounded) {
  const size_t record = record_bytes(dot_for(layout));
  const auto row_bytes = static_cast<size_t>(layout.row_bytes());
  for (size_t row = 0; row < rows; ++row) {
    const size_t height = row < rows - rows % rounded_tile_rows ? rounded_tile_rows : 1;
    const size_t place = row % height;
    round_row(layout, a + row * layout.depth, rounded + (row - place) * row_bytes + place * record,
              height * record);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
