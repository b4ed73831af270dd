// Products of rows that are rounded to 8 bits by weights in blocks. Each group is summed in
// integers, and then scaled and added as a float. block_panels.h has the layouts.
#include <algorithm>
#include <cstddef>

#include "kernels/common/math.h"
#include "kernels/quantized/block_panels.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t vector_bytes = 4 * lanes;

// A word of weights is masked apart into this many operands, each for a word of activations.
constexpr size_t parts_of_word(ByteDot dot, size_t bits) {
  return (dot == ByteDot::none ? 16 : 8) / bits;
}

// A tile of rows, against whole panels.
struct Strip {
  const BlockPanels& layout;
  const Gemm& shape;
  const std::byte *rounded, *panels;
  const float *bias, *residual;
  float* c;
};

// With 16-bit pairs, each half of a sum stays within 8 x 2 x 15 x 127 = 30,480.
template <ByteDot Dot, class Vector>
Vector add_products(Vector sum, Vector weights, Vector activations) {
  if constexpr (Dot == ByteDot::none) {
    return sum + dot_pairs(weights, activations);
  } else if constexpr (Dot == ByteDot::unsigned_pairs) {
    return add_halves(sum, dot_byte_pairs(weights, activations));
  } else {
    return add_byte_quads<Dot>(sum, weights, activations);
  }
}

[[gnu::noinline]] void store_tile(const Strip& strip, size_t column, size_t rows,
                                  const Floats (*totals)[2]) {
  const Gemm& shape = strip.shape;
  for (size_t v = 0; v < 2 && column < shape.columns; ++v, column += lanes) {
    const size_t count = std::min(lanes, shape.columns - column);
    for (size_t r = 0, at = column; r < rows; ++r, at += shape.c_stride) {
      Floats y = totals[r][v];
      if (strip.bias != nullptr) y += load(strip.bias + column, count);
      if (strip.residual != nullptr) y += load(strip.residual + at, count);
      store(strip.c + at, clamp(y, shape.clamp.low, shape.clamp.high), count);
    }
  }
}

// Adds the products of one word of each column's weights.
template <ByteDot Dot, size_t Bits, size_t Rows>
[[gnu::always_inline]] inline void add_word(const std::byte* values, const std::byte* b, Ints mask,
                                            Ints (&sums)[Rows][2]) {
  for (size_t part = 0; part < parts_of_word(Dot, Bits); ++part) {
    Ints weights[2];
    for (size_t v = 0; v < 2; ++v) {
      weights[v] = load_words(b + v * vector_bytes);
      if (parts_of_word(Dot, Bits) > 1)
        weights[v] = (weights[v] >> static_cast<int>(part * Bits)) & mask;
    }
    for (size_t r = 0; r < Rows; ++r) {
      const Ints activations = repeat_word(values + r * record_bytes(Dot) + 4 * part);
      for (size_t v = 0; v < 2; ++v)
        sums[r][v] = add_products<Dot>(sums[r][v], weights[v], activations);
    }
  }
}

template <ByteDot Dot, size_t Bits, size_t Rows>
[[gnu::noinline]] void multiply_panel(const BlockPanels& layout, const std::byte* a,
                                      const std::byte* b, Floats (*results)[2]) {
  constexpr size_t record = record_bytes(Dot);
  constexpr size_t value_bytes = 4 * parts_of_word(Dot, Bits);
  // Unrolled any further, the loop runs out of registers in V8.
  constexpr size_t words_at_once = Rows == 1 ? 2 : 1;
  constexpr bool sums_in_halves = Dot == ByteDot::unsigned_pairs;
  const Ints mask = Dot != ByteDot::none ? math::nibble_of_bytes
                    : Bits == 4          ? math::nibble_of_halves
                                         : math::byte_of_halves;
  const size_t group_bytes = layout.group_size() * Bits / 8 * panel_width;
  const size_t last_in_block = layout.block_size / layout.group_size() - 1;
  const bool has_zero_points = layout.has_zero_points;
  const size_t header_bytes = (has_zero_points ? 6 : 4) * panel_width;
  const std::byte* header = b;
  Floats totals[Rows][2];
  for (size_t r = 0; r < Rows; ++r) totals[r][0] = totals[r][1] = 0.0f;

#pragma GCC unroll 1
  for (size_t group = 0, groups = layout.groups(); group < groups; ++group, a += Rows * record) {
    if ((group & last_in_block) == 0) {
      header = b;
      b += header_bytes;
    }
    const auto field = [&](size_t r, size_t offset) {
      return repeat_word(a + r * record + offset);
    };
    Ints sums[Rows][2];
    for (size_t r = 0; r < Rows; ++r)
      sums[r][0] = sums[r][1] = sums_in_halves ? 0 : field(r, offsetof(RoundedGroup, correction));
    const std::byte* values = a + sizeof(RoundedGroup);
#pragma GCC unroll 1
    for (const std::byte* const end = b + group_bytes; b != end;) {
      for (size_t i = 0; i < words_at_once; ++i, b += 2 * vector_bytes, values += value_bytes)
        add_word<Dot, Bits>(values, b, mask, sums);
    }
    for (size_t r = 0; sums_in_halves && r < Rows; ++r) {
      for (Ints& sum : sums[r])
        sum = dot_pairs(sum, math::pair_of_ones) + field(r, offsetof(RoundedGroup, correction));
    }
    for (size_t v = 0; has_zero_points && v < 2; ++v) {
      const Ints zeros =
          load_widened(reinterpret_cast<const uint16_t*>(header + 4 * panel_width) + v * lanes);
      for (size_t r = 0; r < Rows; ++r)
        sums[r][v] = sums[r][v] + dot_pairs(zeros, field(r, offsetof(RoundedGroup, negated_sum)));
    }
    for (size_t r = 0; r < Rows; ++r) {
      const Floats scale = from_bits(field(r, offsetof(RoundedGroup, scale)));
      for (size_t v = 0; v < 2; ++v) {
        totals[r][v] = mul_add(to_floats(sums[r][v]) * scale,
                               from_bits(load_words(header + v * vector_bytes)), totals[r][v]);
      }
    }
  }
  for (size_t r = 0; r < Rows; ++r) {
    for (size_t v = 0; v < 2; ++v) results[r][v] = totals[r][v];
  }
}

template <ByteDot Dot, size_t Bits>
void multiply_as(const Strip& strip, size_t rows) {
  if constexpr (may_have(Dot)) {
    const auto column_bytes = static_cast<size_t>(strip.layout.column_bytes());
    Floats totals[rounded_tile_rows][2];
    for (size_t column = 0; column < strip.shape.columns; column += panel_width) {
      (rows == 1
           ? multiply_panel<Dot, Bits, 1>
           : multiply_panel<Dot, Bits, rounded_tile_rows>)(strip.layout, strip.rounded,
                                                           strip.panels + column * column_bytes,
                                                           totals);
      store_tile(strip, column, rows, totals);
    }
  }
}

template <size_t Bits>
void multiply(const Strip& strip, size_t rows) {
  switch (dot_for(strip.layout)) {
    case ByteDot::none: return multiply_as<ByteDot::none, Bits>(strip, rows);
    case ByteDot::unsigned_pairs: return multiply_as<ByteDot::unsigned_pairs, 4>(strip, rows);
    case ByteDot::unsigned_quads: return multiply_as<ByteDot::unsigned_quads, Bits>(strip, rows);
    case ByteDot::signed_quads: return multiply_as<ByteDot::signed_quads, Bits>(strip, rows);
  }
}

}  // namespace

void rounded_gemm(const BlockPanels& layout, const Gemm& shape, const std::byte* rounded,
                  const std::byte* panels, const float* bias, const float* residual, float* c) {
  for (size_t row = 0; row < shape.rows;) {
    const size_t rows = row + rounded_tile_rows <= shape.rows ? rounded_tile_rows : 1;
    const size_t at = row * shape.c_stride;
    (layout.bits == 4
         ? multiply<4>
         : multiply<8>)({layout, shape, rounded + row * static_cast<size_t>(layout.row_bytes()),
                         panels, bias, residual != nullptr ? residual + at : nullptr, c + at},
                        rows);
    row += rows;
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
