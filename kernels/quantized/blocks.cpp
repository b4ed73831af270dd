// Products of floats by block-quantized weights, which stay packed as the file has them.
//
// A vector of 32-bit words holds a chunk of one column's quantized values. A mask picks one value
// from each word without shifting it down, which leaves it too large by a power of two. The row of
// A is divided by that power beforehand, once for all columns.
#include <algorithm>
#include <array>
#include <bit>

#include "kernels/common/rows.h"
#include "kernels/common/tiling.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// How quantized values lie in words. A slot is a position within a word, from its low bits.
template <size_t Bits>
struct Words {
  static constexpr size_t per_word = 32 / Bits;
  static constexpr size_t chunk = per_word * lanes;
  // The upper half of a word is shifted down, so that its sign bit is no part of a value.
  static constexpr size_t half = per_word / 2;

  static Ints mask(size_t slot) {
    return Bits == 4 ? math::nibble_masks[slot] : math::byte_masks[slot];
  }
  // Undoes the power of two that a mask leaves on the value in this slot.
  static constexpr float correction(size_t slot) {
    return 1.0f / static_cast<float>(1 << (slot % half * Bits));
  }
};

// The parts of one column.
template <size_t Bits>
struct Column {
  const uint8_t* values;
  const float* scales;
  const uint8_t* packed_zero_points;
  const float* float_zero_points;

  Column() = default;
  Column(const BlockWeights& weights, size_t blocks, size_t column)
      : values(weights.values + column * blocks * (weights.block_size / 8 * Bits)),
        scales(weights.scales + column * blocks),
        packed_zero_points(weights.packed_zero_points != nullptr
                               ? weights.packed_zero_points + column * ((blocks * Bits + 7) / 8)
                               : nullptr),
        float_zero_points(weights.float_zero_points != nullptr
                              ? weights.float_zero_points + column * blocks
                              : nullptr) {}

  int packed_zero_point(size_t block) const {
    return Bits == 8 ? packed_zero_points[block]
                     : packed_zero_points[block / 2] >> (block % 2 * 4) & 15;
  }

  float zero_point(size_t block) const {
    if (packed_zero_points != nullptr) return static_cast<float>(packed_zero_point(block));
    return float_zero_points != nullptr ? float_zero_points[block] : 1 << (Bits - 1);
  }
};

size_t block_count(const BlockWeights& weights) {
  return (weights.depth + weights.block_size - 1) / weights.block_size;
}

// Lays out a row of A. Each chunk gets a vector for each slot, with the elements that meet that
// slot's weights. One more vector holds minus the sum of each word's elements, to multiply the zero
// point by.
template <size_t Bits>
void prepare(size_t depth, const float* a, float* prepared) {
  using W = Words<Bits>;
  for (size_t first = 0; first < depth; first += W::chunk, prepared += W::chunk + lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      float sum = 0;
      for (size_t slot = 0; slot < W::per_word; ++slot) {
        const size_t k = first + lane * W::per_word + slot;
        const float value = k < depth ? a[k] : 0;
        prepared[slot * lanes + lane] = value * W::correction(slot);
        sum -= value;
      }
      prepared[W::chunk + lane] = sum;
    }
  }
}

enum class Blocks : uint8_t {
  // Each block is whole chunks. These differ in where its zero point comes from.
  default_zero_points,
  packed_zero_points,
  float_zero_points,
  // A chunk holds several blocks, and the last chunk may be cut short.
  small,
};

// A load is cheaper than a conversion.
constexpr auto nibble_floats = [] {
  std::array<float, 16> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  return values;
}();

template <size_t Bits, Blocks Kind>
[[gnu::noinline]] float multiply_column(const BlockWeights& weights, size_t blocks, size_t n,
                                        const float* a) {
  using W = Words<Bits>;
  const int block_shift = std::countr_zero(weights.block_size);
  const size_t depth = weights.depth;
  const Column<Bits> column(weights, blocks, n);
  Ints masks[W::half];
  for (size_t slot = 0; slot < W::half; ++slot) masks[slot] = W::mask(slot);
  const Floats middle = column.zero_point(0);
  const uint8_t* values = column.values;
  Floats total = 0.0f;

#pragma GCC unroll 1
  for (size_t k = 0; k < depth; k += W::chunk, a += W::chunk + lanes, values += 4 * lanes) {
    const size_t block = k >> block_shift;
    Ints words;
    Floats scale = column.scales[block];
    Floats zero = middle;
    if constexpr (Kind == Blocks::small) {
      float lane_scales[lanes];
      float lane_zeros[lanes];
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t own = std::min((k + lane * W::per_word) >> block_shift, blocks - 1);
        lane_scales[lane] = column.scales[own];
        lane_zeros[lane] = column.zero_point(own);
      }
      words = load_words(values, std::min(W::chunk, (blocks << block_shift) - k) / (8 / Bits));
      scale = load(lane_scales);
      zero = load(lane_zeros);
    } else {
      words = load_words(values);
      if (Kind == Blocks::float_zero_points) zero = column.float_zero_points[block];
      if (Kind == Blocks::packed_zero_points)
        zero = Bits == 4 ? nibble_floats[column.packed_zero_point(block)]
                         : static_cast<float>(column.packed_zero_point(block));
    }
    // The shift is signed on purpose. If the compiler knew that no lane is negative, it would
    // convert them as unsigned integers, which V8 does far more slowly.
    const Ints upper_words = words >> 16;
    const auto value_in = [&](Ints from, size_t slot) { return to_floats(from & masks[slot]); };
    Floats lower = load(a + W::chunk) * zero;
    Floats upper = value_in(upper_words, 0) * load(a + W::half * lanes);
    for (size_t slot = 0; slot < W::half; ++slot) {
      lower = mul_add(value_in(words, slot), load(a + slot * lanes), lower);
      if (slot > 0)
        upper = mul_add(value_in(upper_words, slot), load(a + (W::half + slot) * lanes), upper);
    }
    total = mul_add(lower + upper, scale, total);
  }
  return sum_of_lanes(total);
}

template <size_t Bits>
void multiply(const BlockWeights& weights, size_t first, size_t count, const float* a, float* c) {
  const auto kernel =
      weights.block_size < Words<Bits>::chunk ? multiply_column<Bits, Blocks::small>
      : weights.packed_zero_points != nullptr ? multiply_column<Bits, Blocks::packed_zero_points>
      : weights.float_zero_points != nullptr  ? multiply_column<Bits, Blocks::float_zero_points>
                                              : multiply_column<Bits, Blocks::default_zero_points>;
  const size_t blocks = block_count(weights);
  for (size_t i = 0; i < count; ++i) c[i] = kernel(weights, blocks, first + i, a);
}

// Dequantizes one vector of columns into a panel. After a transposition, a vector holds the same
// word of each column. Columns past `count` repeat the last.
template <size_t Bits>
[[gnu::noinline]] void expand_vector(const BlockWeights& weights, size_t first, size_t count,
                                     float* panel) {
  using W = Words<Bits>;
  const size_t blocks = block_count(weights);
  const size_t depth = weights.depth;
  const size_t block_size = weights.block_size;
  Column<Bits> columns[lanes];
  for (size_t lane = 0; lane < lanes; ++lane)
    columns[lane] = {weights, blocks, first + std::min(lane, count - 1)};
  const Ints mask = W::mask(0);
  Floats scale = 0.0f;
  Floats zero = 0.0f;
  for (size_t k = 0, block = 0; k < depth;) {
    Floats words[lanes];
    const size_t bytes = std::min(W::chunk, blocks * block_size - k) / (8 / Bits);
    for (size_t lane = 0; lane < lanes; ++lane)
      words[lane] = from_bits(load_words(columns[lane].values + k / (8 / Bits), bytes));
    transpose(words);
#pragma GCC unroll 1
    for (size_t word = 0; word < lanes && k < depth; ++word, k += W::per_word) {
      if (k == block * block_size) {
        float lane_scales[lanes];
        float lane_zeros[lanes];
        for (size_t lane = 0; lane < lanes; ++lane) {
          lane_scales[lane] = columns[lane].scales[block];
          lane_zeros[lane] = columns[lane].zero_point(block);
        }
        scale = load(lane_scales);
        zero = load(lane_zeros);
        ++block;
      }
      Ints values = bits(words[word]);
      float* const to = panel + k * panel_width;
      const auto expand = [&](size_t slot) {
        store(to + slot * panel_width, (to_floats(values & mask) - zero) * scale);
        values = values >> Bits;
      };
      if (k + W::per_word <= depth) {
        for (size_t slot = 0; slot < W::per_word; ++slot) expand(slot);
      } else {
#pragma GCC unroll 1
        for (size_t slot = 0; k + slot < depth; ++slot) expand(slot);
      }
    }
  }
}

}  // namespace

void prepare_row(const BlockWeights& weights, const float* a, float* prepared) {
  (weights.bits == 4 ? prepare<4> : prepare<8>)(weights.depth, a, prepared);
}

void block_row(const BlockWeights& weights, size_t first, size_t count, const float* prepared,
               float* c) {
  (weights.bits == 4 ? multiply<4> : multiply<8>)(weights, first, count, prepared, c);
}

void expand_blocks(const BlockWeights& weights, size_t first, size_t count, float* panels) {
  for (size_t i = 0; i < rounded_up(count, panel_width); i += lanes) {
    const size_t column = std::min(i, count - 1);
    (weights.bits == 4 ? expand_vector<4>
                       : expand_vector<8>)(weights, first + column, count - column,
                                           panels + i / panel_width * panel_width * weights.depth +
                                               i % panel_width);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
