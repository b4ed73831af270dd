// Lays out the operands of rounded_gemm().
#include "kernels/quantized/block_panels.h"

#include <algorithm>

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

// The largest magnitude of 32 values. It is NaN if one is NaN or infinite, and so is every result
// of their row.
[[gnu::always_inline]] inline Floats peak_of(const float* x, Floats zero) {
  // Keeps the reciprocal finite, also for a group of zeros.
  Floats peak = zero + 1e-35f;
  Floats zero_unless_nan = zero;
  for (size_t i = 0; i < 32; i += 2 * lanes) {
    const Floats first = load(x + i);
    const Floats second = load(x + i + lanes);
    peak = max(peak, max(abs(first), abs(second)));
    zero_unless_nan += mul_add(first, zero, second * zero);
  }
  return across_lanes(peak + zero_unless_nan, [](Floats a, Floats b) { return max_or_nan(a, b); });
}

// As RoundedGroup has it. Element i of `sums` is that of the values i, i + Count, and so on.
template <size_t Count>
uint32_t correction_of(const uint32_t (&sums)[Count], uint32_t zero_point, ByteDot dot) {
  uint32_t halves[2] = {};
  for (size_t i = 0; i < Count; ++i) halves[i / 2 % 2] -= sums[i];
  const uint32_t low = halves[0] * zero_point;
  const uint32_t high = halves[1] * zero_point;
  return dot == ByteDot::unsigned_pairs ? (low & 0xffff) | high << 16 : low + high;
}

// Takes whole groups of 32 values.
[[gnu::noinline]] void round_groups(const BlockPanels& layout, size_t groups, const float* x,
                                    std::byte* record, size_t record_stride) {
  const ByteDot dot = dot_for(layout);
  const uint32_t zero_point =
      layout.has_zero_points ? 1 : (1 << (layout.bits - 1)) - weight_offset(dot, layout.bits);
  // V8 would build a literal vector anew for each use, so these come from memory.
  const Floats rounder = math::rounder;
  const Floats zero = rounder - Floats(integer_origin);
  const Ints byte_mask = math::byte_masks[0];
#pragma GCC unroll 1
  for (; groups > 0; --groups, x += 32, record += record_stride) {
    const Floats peak = peak_of(x, zero);
    const Floats factor = (zero + 127.0f) / peak;
    constexpr size_t sum_count = std::max<size_t>(lanes, 4);
    Ints sums[sum_count / lanes] = {};
    const auto rounded = [&](size_t i) {
      const Ints value = bits(mul_add(load(x + i), factor, rounder));
      sums[i % sum_count / lanes] = sums[i % sum_count / lanes] + value;
      return value & byte_mask;
    };
    auto* const values = reinterpret_cast<uint8_t*>(record + sizeof(RoundedGroup));
    for (size_t i = 0; i < 32; i += 2 * lanes)
      store_narrowed(values + i, rounded(i), rounded(i + lanes), 0);
    // From the end, so that no byte is overwritten before it is widened.
    for (size_t i = 32; dot == ByteDot::none && i > 0;) {
      i -= 2 * lanes;
      store_words(values + 2 * i, load_pairs(reinterpret_cast<const int8_t*>(values + i)));
    }
    uint32_t totals[sum_count];
    for (size_t i = 0; i < sum_count; i += lanes)
      store_words(totals + i,
                  sums[i / lanes] - bits(rounder) * static_cast<int32_t>(32 / sum_count));
    const RoundedGroup group{first_lane(peak) / 127, correction_of(totals, zero_point, dot)};
    std::memcpy(record, &group, sizeof group);
  }
}

// A record has room for 32 values, so a shorter group is simply filled up with zeros.
[[gnu::noinline]] void round_row(const BlockPanels& layout, const float* a, std::byte* records,
                                 size_t record_stride) {
  const size_t size = layout.group_size();
  const size_t whole = size == 32 ? layout.depth / 32 : 0;
  round_groups(layout, whole, a, records, record_stride);
  for (size_t group = whole; group * size < layout.depth; ++group) {
    float padded[32] = {};
    std::copy_n(a + group * size, std::min(size, layout.depth - group * size), padded);
    round_groups(layout, 1, padded, records + group * record_stride, record_stride);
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
