// Products of floats by weights in blocks, which stay as the file has them.
//
// A vector of words holds a chunk of one column. A mask leaves one code in each word, still in its
// place, and so a power of two too large; the other factor is made that much smaller.
#include <algorithm>
#include <array>
#include <bit>

#include "kernels/common/rows.h"
#include "kernels/common/tiling.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

template <size_t Bits>
struct Words {
  static constexpr size_t codes = 32 / Bits;
  static constexpr size_t chunk = codes * lanes;
  // The upper half of a word is shifted down, so that its sign bit is no part of a code.
  static constexpr size_t half = codes / 2;

  static Ints mask(size_t place) {
    return Bits == 4 ? math::nibble_masks[place] : math::byte_masks[place];
  }
  static constexpr float shrink(size_t code) {
    return 1.0f / static_cast<float>(1 << (code % half * Bits));
  }
};

// The parts of one column.
template <size_t Bits>
struct Column {
  const uint8_t* codes;
  const float* scales;
  const uint8_t* packed_zero_points;
  const float* float_zero_points;

  Column() = default;
  Column(const BlockWeights& weights, size_t blocks, size_t column)
      : codes(weights.codes + column * blocks * (weights.block_size / 8 * Bits)),
        scales(weights.scales + column * blocks),
        packed_zero_points(weights.packed_zero_points != nullptr
                               ? weights.packed_zero_points + column * ((blocks * Bits + 7) / 8)
                               : nullptr),
        float_zero_points(weights.float_zero_points != nullptr
                              ? weights.float_zero_points + column * blocks
                              : nullptr) {}

  int zero_code(size_t block) const {
    return Bits == 8 ? packed_zero_points[block]
                     : packed_zero_points[block / 2] >> (block % 2 * 4) & 15;
  }

  float zero_point(size_t block) const {
    if (packed_zero_points != nullptr) return static_cast<float>(zero_code(block));
    return float_zero_points != nullptr ? float_zero_points[block] : 1 << (Bits - 1);
  }
};

size_t block_count(const BlockWeights& weights) {
  return (weights.depth + weights.block_size - 1) / weights.block_size;
}

// For each chunk: a vector for each code of a word, and then minus the sum of the values of each
// word.
template <size_t Bits>
void prepare(size_t depth, const float* a, float* prepared) {
  using W = Words<Bits>;
  for (size_t first = 0; first < depth; first += W::chunk, prepared += W::chunk + lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      float sum = 0;
      for (size_t code = 0; code < W::codes; ++code) {
        const size_t k = first + lane * W::codes + code;
        const float value = k < depth ? a[k] : 0;
        prepared[code * lanes + lane] = value * W::shrink(code);
        sum -= value;
      }
      prepared[W::chunk + lane] = sum;
    }
  }
}

enum class Blocks : uint8_t {
  // Each is whole chunks. Its zero point is the middle code, another code, or a float.
  centered,
  coded,
  real,
  // A chunk has several, and the last chunk may be cut short.
  small,
};

// A load is cheaper than a conversion.
constexpr auto code_values = [] {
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
  for (size_t place = 0; place < W::half; ++place) masks[place] = W::mask(place);
  const Floats middle = column.zero_point(0);
  const uint8_t* codes = column.codes;
  Floats total = 0.0f;

#pragma GCC unroll 1
  for (size_t k = 0; k < depth; k += W::chunk, a += W::chunk + lanes, codes += 4 * lanes) {
    const size_t block = k >> block_shift;
    Ints words;
    Floats scale = column.scales[block];
    Floats zero = middle;
    if constexpr (Kind == Blocks::small) {
      float lane_scales[lanes];
      float lane_zeros[lanes];
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t own = std::min((k + lane * W::codes) >> block_shift, blocks - 1);
        lane_scales[lane] = column.scales[own];
        lane_zeros[lane] = column.zero_point(own);
      }
      words = load_words(codes, std::min(W::chunk, (blocks << block_shift) - k) / (8 / Bits));
      scale = load(lane_scales);
      zero = load(lane_zeros);
    } else {
      words = load_words(codes);
      if (Kind == Blocks::real) zero = column.float_zero_points[block];
      if (Kind == Blocks::coded)
        zero = Bits == 4 ? code_values[column.zero_code(block)]
                         : static_cast<float>(column.zero_code(block));
    }
    // The shift keeps the sign. Were the compiler sure of none, V8 would convert far more slowly.
    const Ints upper_words = words >> 16;
    const auto code = [&](Ints from, size_t place) { return to_floats(from & masks[place]); };
    Floats lower = load(a + W::chunk) * zero;
    Floats upper = code(upper_words, 0) * load(a + W::half * lanes);
    for (size_t place = 0; place < W::half; ++place) {
      lower = mul_add(code(words, place), load(a + place * lanes), lower);
      if (place > 0)
        upper = mul_add(code(upper_words, place), load(a + (W::half + place) * lanes), upper);
    }
    total = mul_add(lower + upper, scale, total);
  }
  return sum_of_lanes(total);
}

template <size_t Bits>
void multiply(const BlockWeights& weights, size_t first, size_t count, const float* a, float* c) {
  const auto kernel = weights.block_size < Words<Bits>::chunk ? multiply_column<Bits, Blocks::small>
                      : weights.packed_zero_points != nullptr ? multiply_column<Bits, Blocks::coded>
                      : weights.float_zero_points != nullptr
                          ? multiply_column<Bits, Blocks::real>
                          : multiply_column<Bits, Blocks::centered>;
  const size_t blocks = block_count(weights);
  for (size_t i = 0; i < count; ++i) c[i] = kernel(weights, blocks, first + i, a);
}

// Transposed, a vector holds the same word of several columns. Columns past `count` repeat the
// last.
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
      words[lane] = from_bits(load_words(columns[lane].codes + k / (8 / Bits), bytes));
    transpose(words);
#pragma GCC unroll 1
    for (size_t word = 0; word < lanes && k < depth; ++word, k += W::codes) {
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
      Ints codes = bits(words[word]);
      float* const to = panel + k * panel_width;
      const auto expand = [&](size_t code) {
        store(to + code * panel_width, (to_floats(codes & mask) - zero) * scale);
        codes = codes >> Bits;
      };
      if (k + W::codes <= depth) {
        for (size_t code = 0; code < W::codes; ++code) expand(code);
      } else {
#pragma GCC unroll 1
        for (size_t code = 0; k + code < depth; ++code) expand(code);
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
