// Every lane gets the same word of quantized values, and a mask picks one of them for each lane.
// That leaves it too large by a power of two, which goes into the lane's zero point and scale.
#include "kernels/portable/blocks.h"

#include <algorithm>
#include <bit>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Ints = Vector<int32_t>;
using Floats = Vector<float>;

// Only the scalar kernels have panels that are narrower than a vector, and wasm has none of those.
#ifdef __wasm__
constexpr bool may_have_narrow_panels = false;
#else
constexpr bool may_have_narrow_panels = true;
#endif

// `power` has that of each lane. As a literal, V8 would build it anew in each iteration.
template <size_t Bits>
[[gnu::noinline]] void expand(const BlockWeights& weights, const BlockTile tile, Ints power,
                              float* panels) {
  constexpr int32_t largest = (1 << Bits) - 1;
  const auto wrapping = reinterpret_cast<Vector<uint32_t>>(power);
  const auto mask = reinterpret_cast<Ints>(wrapping * uint32_t{largest});
  const Floats up = __builtin_convertvector(power, Floats);
  const Floats down = 1 / up;
  // The last of four bytes would be signed, so its highest bit is flipped, which takes 128 from it.
  const Ints flip = Bits == 8 ? reinterpret_cast<Ints>(wrapping >> 24 << 31) : Ints{};
  const Floats lowered = __builtin_convertvector(flip, Floats);
  const int block_shift = std::countr_zero(weights.block_size);
  const size_t blocks = ((weights.depth - 1) >> block_shift) + 1;
  const size_t end = tile.first + tile.count;
  const auto place = [&](size_t k) {
    return (k & -tile.panel_width) * tile.columns + (k & (tile.panel_width - 1));
  };
  const size_t places[] = {0, place(4), place(8), place(12)};

  for (size_t i = 0; i < tile.columns; ++i) {
    const size_t column = tile.first_column + i;
    const uint8_t* from =
        weights.values + ((column * blocks << (block_shift - 3)) + tile.first / 8) * Bits;
    float* to = panels + i * tile.panel_width;
    for (size_t k = tile.first; k < end;) {
      const size_t block = k >> block_shift;
      float zero_point = 1 << (Bits - 1);
      if (weights.packed_zero_points != nullptr) {
        const uint8_t* const own = weights.packed_zero_points + column * ((blocks * Bits + 7) / 8);
        zero_point = static_cast<float>(own[block * Bits / 8] >> (block * Bits % 8) & largest);
      } else if (weights.float_zero_points != nullptr) {
        zero_point = weights.float_zero_points[column * blocks + block];
      }
      const Floats zero = Bits == 8 ? up * zero_point + lowered : up * zero_point;
      const Floats scale = down * weights.scales[column * blocks + block];
      for (const size_t last = std::min(end, (block + 1) << block_shift); k < last;
           k += expanded_together) {
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; ++j) {
          int32_t word = 0;
          std::memcpy(&word, from + j * Bits / 8 * 4, sizeof word);
          const Ints values = (((Ints{} + word) >> (j * 4 * Bits % 32)) & mask) ^ flip;
          const Floats four = (__builtin_convertvector(values, Floats) - zero) * scale;
          if (!may_have_narrow_panels || tile.panel_width > 2) {
            store(to + places[j], four);
          } else {
            for (size_t lane = 0; lane < 4; ++lane) to[place(4 * j + lane)] = four[lane];
          }
        }
        from += expanded_together / 8 * Bits;
        to += expanded_together * tile.columns;
      }
    }
  }
}

int32_t four_nibbles(const uint8_t* bytes) {
  uint16_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// It takes four columns at a time, and follows their block: down the rows, or along one of them.
[[gnu::noinline]] void expand_nibbles(const StoredBlocks matrix, const StoredTile tile, Ints power,
                                      float* panels) {
  const Ints mask = power * 15;
  // This moves signed values and their zero points up by 8.
  const Ints flip = power * (matrix.is_signed ? 8 : 0);
  const Floats down = 1 / __builtin_convertvector(power, Floats);
  const size_t size = matrix.block_size;
  const bool along_rows = matrix.runs_along_rows;
  const size_t from_step = along_rows ? 2 : matrix.columns / 2;
  const size_t to_step = along_rows ? 4 : tile.panel_width;
  for (size_t i = 0, height = 0; i < tile.rows; i += height) {
    const size_t row = tile.first_row + i;
    height = along_rows ? 1 : std::min(size - row % size, tile.rows - i);
    for (size_t j = 0, width = 0; j < tile.columns; j += width) {
      const size_t column = tile.first_column + j;
      width = along_rows ? std::min(size - column % size, tile.columns - j) : 4;
      int32_t zeros = 0;
      Floats scale;
      if (along_rows) {
        const size_t at = row * ((matrix.columns - 1) / size + 1) + column / size;
        if (matrix.zero_points != nullptr)
          zeros = (matrix.zero_points[at / 2] >> (at % 2 * 4) & 15) * 0x1111;
        scale = Floats{} + matrix.scales[at];
      } else {
        const size_t at = row / size * matrix.columns + column;
        if (matrix.zero_points != nullptr) zeros = four_nibbles(matrix.zero_points + at / 2);
        std::memcpy(&scale, matrix.scales + at, sizeof scale);
      }
      scale *= down;
      const Ints zero = ((Ints{} + zeros) & mask) ^ flip;
      const uint8_t* from = matrix.values + (row * matrix.columns + column) / 2;
      const size_t lane = j % tile.panel_width;
      float* to = panels + (j - lane) * tile.rows + i * tile.panel_width + lane;
#pragma GCC unroll 2
      for (size_t left = height * width / 4; left > 0; --left, from += from_step, to += to_step) {
        const Ints values = ((Ints{} + four_nibbles(from)) & mask) ^ flip;
        store(to, __builtin_convertvector(values - zero, Floats) * scale);
      }
    }
  }
}

}  // namespace

void expand_transposed(const BlockWeights& weights, const BlockTile& tile, float* panels) {
  const auto base = static_cast<int32_t>(1 << weights.bits);
  const Ints power{1, base, base * base, base * base * base};
  (weights.bits == 4   ? expand<4>
   : weights.bits == 8 ? expand<8>
                       : expand<2>)(weights, tile, power, panels);
}

void expand_stored(const StoredBlocks& matrix, const StoredTile& tile, float* panels) {
  expand_nibbles(matrix, tile, Ints{1, 1 << 4, 1 << 8, 1 << 12}, panels);
}

}  // namespace fourlane::kernels::portable
