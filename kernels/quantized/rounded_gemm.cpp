// Products of rows that are rounded to 8 bits by weights in blocks. Each group is summed in
// integers, and then scaled and added as a float. block_panels.h has the layouts.
//
// A single row reads the panels as they are. Tiles of rows share half a panel that is unpacked into
// the cache, in which each group has its scales, its zero points and 32 whole values.
#include <algorithm>
#include <cstddef>

#include "kernels/common/math.h"
#include "kernels/quantized/block_panels.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t vector_bytes = 4 * lanes;
constexpr size_t tile_vectors = 2;

// How many values of a record, or unpacked weights, a word holds.
constexpr size_t values_in_word(ByteDot dot) { return dot == ByteDot::none ? 2 : 4; }

struct Product {
  const BlockPanels& layout;
  const Gemm& shape;
  const std::byte *rounded, *panels;
  std::byte* unpacked;
  const float *bias, *residual;
  float* c;
};

// The integer sum of a group, in each lane. With 16-bit pairs, a half may wrap on the way, but ends
// within 16 x 15 x 127 = 30,480.
template <ByteDot Dot, bool HasZeroPoints>
struct GroupSum {
  template <class Vector>
  static Vector start(Vector zero_points, const std::byte* record) {
    const Vector correction = repeat_word(record + offsetof(RoundedGroup, correction));
    if constexpr (!HasZeroPoints) {
      return correction;
    } else if constexpr (Dot == ByteDot::unsigned_pairs) {
      return multiply_halves(zero_points, correction);
    } else {
      return dot_pairs(zero_points, correction);
    }
  }

  template <class Vector>
  static Vector add(Vector sum, Vector weights, Vector values) {
    if constexpr (Dot == ByteDot::none) {
      return sum + dot_pairs(weights, values);
    } else if constexpr (Dot == ByteDot::unsigned_pairs) {
      return add_halves(sum, dot_byte_pairs(weights, values));
    } else {
      return add_byte_quads<Dot>(sum, weights, values);
    }
  }

  static Floats scaled(Ints sum, const std::byte* record, Ints ones) {
    if (Dot == ByteDot::unsigned_pairs) sum = dot_pairs(sum, ones);
    return to_floats(sum) * from_bits(repeat_word(record + offsetof(RoundedGroup, scale)));
  }
};

// Walks through the groups of a panel.
template <ByteDot Dot, size_t Bits, bool HasZeroPoints>
class PanelWalk {
 public:
  // A word of weights is masked apart into this many operands, each for a word of a record.
  static constexpr size_t parts = 32 / Bits / values_in_word(Dot);

  PanelWalk(const BlockPanels& layout, const std::byte* panel)
      : words(panel),
        group_bytes(layout.group_size() * Bits / 8 * panel_columns),
        last_in_block_(layout.block_size > 32 ? layout.block_size / 32 - 1 : 0) {}

  // The words of the group before must have been passed.
  void enter(size_t group) {
    if ((group & last_in_block_) != 0) return;
    header_ = words;
    words += (panel_vectors + (HasZeroPoints ? 1 : 0)) * vector_bytes;
  }

  Ints scales(size_t v) const { return load_words(header_ + v * vector_bytes); }

  // Each is in both halves of its lane for sums in 16-bit pairs, and otherwise in the first alone.
  Ints zero_points(size_t v) const {
    if (!HasZeroPoints) return 0;
    const Ints all = load_words(header_ + panel_vectors * vector_bytes);
    const Ints own = (all >> static_cast<int>(v * Bits)) & zero_point_mask_;
    constexpr int32_t offset = weight_offset(Dot, Bits);
    return offset == 0 ? own : (own - offset) & 0xffff;
  }

  Ints weights(size_t v, size_t part) const {
    const Ints word = load_words(words + v * vector_bytes);
    return parts == 1 ? word : (word >> static_cast<int>(part * Bits)) & mask_;
  }

  void next_word() { words += panel_vectors * vector_bytes; }

  const std::byte* words;
  const size_t group_bytes;

 private:
  const size_t last_in_block_;
  const std::byte* header_ = nullptr;
  const Ints zero_point_mask_ = Dot == ByteDot::unsigned_pairs ? math::nibble_of_halves
                                : Bits == 4                    ? math::nibble_masks[0]
                                                               : math::byte_masks[0];
  const Ints mask_ = Dot != ByteDot::none ? math::nibble_of_bytes
                     : Bits == 4          ? math::nibble_of_halves
                                          : math::byte_of_halves;
};

// `count_at(v)` is how many columns vector `v` has.
template <size_t Rows, size_t Vectors, class Count>
[[gnu::always_inline]] inline void store_vectors(const Product& product, size_t row, size_t column,
                                                 const Floats* totals, Count count_at) {
  const Floats low = product.shape.clamp.low;
  const Floats high = product.shape.clamp.high;
  const size_t stride = product.shape.c_stride;
  const float* const bias = product.bias;
  const float* const residual = product.residual;
  float* const c = product.c;
  for (size_t v = 0; v < Vectors && count_at(v) > 0; ++v, column += lanes) {
    const size_t count = count_at(v);
    const Floats added = bias != nullptr ? load(bias + column, count) : 0.0f;
    for (size_t r = 0, at = row * stride + column; r < Rows; ++r, at += stride) {
      Floats y = totals[r * Vectors + v] + added;
      if (residual != nullptr) y += load(residual + at, count);
      store(c + at, clamp(y, low, high), count);
    }
  }
}

template <size_t Rows, size_t Vectors>
[[gnu::noinline]] void store_tile(const Product& product, size_t row, size_t column,
                                  const Floats* totals) {
  const size_t columns = product.shape.columns;
  if (column + Vectors * lanes <= columns)
    return store_vectors<Rows, Vectors>(product, row, column, totals, [](size_t) { return lanes; });
  store_vectors<Rows, Vectors>(product, row, column, totals, [&](size_t v) {
    return std::min(lanes, columns - std::min(columns, column + v * lanes));
  });
}

template <ByteDot Dot, size_t Bits, bool HasZeroPoints>
[[gnu::noinline]] void multiply_row(const BlockPanels& layout, const std::byte* record,
                                    const std::byte* panel, Floats* results) {
  using Sum = GroupSum<Dot, HasZeroPoints>;
  PanelWalk<Dot, Bits, HasZeroPoints> walk(layout, panel);
  const Ints ones = math::pair_of_ones;
  Floats totals[panel_vectors];
  for (Floats& total : totals) total = 0.0f;
#pragma GCC unroll 1
  for (size_t group = 0, groups = layout.groups(); group < groups; ++group) {
    walk.enter(group);
    Ints sums[panel_vectors];
    for (size_t v = 0; v < panel_vectors; ++v) sums[v] = Sum::start(walk.zero_points(v), record);
    const std::byte* values = record + sizeof(RoundedGroup);
    const std::byte* const end = walk.words + walk.group_bytes;
#pragma GCC unroll 1
    do {
      for (size_t part = 0; part < walk.parts; ++part, values += 4) {
        for (size_t v = 0; v < panel_vectors; ++v)
          sums[v] = Sum::add(sums[v], walk.weights(v, part), repeat_word(values));
      }
      walk.next_word();
    } while (walk.words != end);
    for (size_t v = 0; v < panel_vectors; ++v)
      totals[v] = mul_add(Sum::scaled(sums[v], record, ones), from_bits(walk.scales(v)), totals[v]);
    record += record_bytes(Dot);
  }
  for (size_t v = 0; v < panel_vectors; ++v) results[v] = totals[v];
}

// Unpacks the vectors from `first` on. A short group is left with any weights past its end, since
// its record has zeros there.
template <ByteDot Dot, size_t Bits, bool HasZeroPoints>
[[gnu::noinline]] void unpack(const BlockPanels& layout, const std::byte* panel, size_t first,
                              std::byte* unpacked) {
  PanelWalk<Dot, Bits, HasZeroPoints> walk(layout, panel);
  for (size_t group = 0, groups = layout.groups(); group < groups; ++group) {
    walk.enter(group);
    std::byte* to = unpacked + group * (2 + 32 / values_in_word(Dot)) * tile_vectors * vector_bytes;
    const auto put = [&](auto vector_at) {
      for (size_t v = 0; v < tile_vectors; ++v, to += vector_bytes)
        store_words(to, vector_at(first + v));
    };
    put([&](size_t v) { return walk.scales(v); });
    put([&](size_t v) { return walk.zero_points(v); });
    for (const std::byte* const end = walk.words + walk.group_bytes; walk.words != end;
         walk.next_word()) {
      for (size_t part = 0; part < walk.parts; ++part)
        put([&](size_t v) { return walk.weights(v, part); });
    }
  }
}

template <ByteDot Dot, bool HasZeroPoints>
[[gnu::noinline]] void multiply_tile(size_t groups, const std::byte* records, const std::byte* b,
                                     Floats* results) {
  using Sum = GroupSum<Dot, HasZeroPoints>;
  constexpr size_t rows = rounded_tile_rows;
  constexpr size_t record = record_bytes(Dot);
  constexpr size_t line = tile_vectors * vector_bytes;
  const Ints ones = math::pair_of_ones;
  Floats totals[rows * tile_vectors];
  for (Floats& total : totals) total = 0.0f;
#pragma GCC unroll 1
  for (; groups > 0; --groups, records += rows * record) {
    const std::byte* const scales = b;
    Ints sums[rows][tile_vectors];
    for (size_t r = 0; r < rows; ++r) {
      for (size_t v = 0; v < tile_vectors; ++v)
        sums[r][v] = Sum::start(load_words(b + line + v * vector_bytes), records + r * record);
    }
    b += 2 * line;
    const std::byte* values = records + sizeof(RoundedGroup);
#pragma GCC unroll 1
    do {
      for (size_t r = 0; r < rows; ++r) {
        for (size_t v = 0; v < tile_vectors; ++v) {
          sums[r][v] = Sum::add(sums[r][v], load_words(b + v * vector_bytes),
                                repeat_word(values + r * record));
        }
      }
      b += line;
      values += 4;
      // Hides the pointer from the compiler, which would add a counter of its own to the loop.
      asm("" : "+r"(values));
    } while (values != records + record);
    for (size_t v = 0; v < tile_vectors; ++v) {
      const Floats scale = from_bits(load_words(scales + v * vector_bytes));
      for (size_t r = 0; r < rows; ++r) {
        Floats& total = totals[r * tile_vectors + v];
        total = mul_add(Sum::scaled(sums[r][v], records + r * record, ones), scale, total);
      }
    }
  }
  for (size_t i = 0; i < rows * tile_vectors; ++i) results[i] = totals[i];
}

template <ByteDot Dot, size_t Bits, bool HasZeroPoints>
void multiply_as(const Product& product) {
  if constexpr (may_have(Dot)) {
    const BlockPanels& layout = product.layout;
    const auto row_bytes = static_cast<size_t>(layout.row_bytes());
    const auto column_bytes = static_cast<size_t>(layout.column_bytes());
    const size_t groups = layout.groups();
    const size_t rows = product.shape.rows;
    const size_t tiled_rows = rows - rows % rounded_tile_rows;
    Floats totals[rounded_tile_rows * tile_vectors];
    for (size_t column = 0; column < product.shape.columns; column += panel_columns) {
      const std::byte* const panel = product.panels + column * column_bytes;
      for (size_t v = 0; tiled_rows > 0 && v < panel_vectors; v += tile_vectors) {
        unpack<Dot, Bits, HasZeroPoints>(layout, panel, v, product.unpacked);
        for (size_t row = 0; row < tiled_rows; row += rounded_tile_rows) {
          multiply_tile<Dot, HasZeroPoints>(groups, product.rounded + row * row_bytes,
                                            product.unpacked, totals);
          store_tile<rounded_tile_rows, tile_vectors>(product, row, column + v * lanes, totals);
        }
      }
      for (size_t row = tiled_rows; row < rows; ++row) {
        multiply_row<Dot, Bits, HasZeroPoints>(layout, product.rounded + row * row_bytes, panel,
                                               totals);
        store_tile<1, panel_vectors>(product, row, column, totals);
      }
    }
  }
}

template <size_t Bits, bool HasZeroPoints>
void multiply(const Product& product) {
  switch (dot_for(product.layout)) {
    case ByteDot::none: return multiply_as<ByteDot::none, Bits, HasZeroPoints>(product);
    case ByteDot::unsigned_pairs:
      return multiply_as<ByteDot::unsigned_pairs, 4, HasZeroPoints>(product);
    case ByteDot::unsigned_quads:
      return multiply_as<ByteDot::unsigned_quads, Bits, HasZeroPoints>(product);
    case ByteDot::signed_quads:
      return multiply_as<ByteDot::signed_quads, Bits, HasZeroPoints>(product);
  }
}

}  // namespace

void rounded_gemm(const BlockPanels& layout, const Gemm& shape, const std::byte* rounded,
                  const std::byte* panels, std::byte* scratch, const float* bias,
                  const float* residual, float* c) {
  const Product product{layout, shape, rounded, panels, scratch, bias, residual, c};
  if (layout.has_zero_points)
    return (layout.bits == 4 ? multiply<4, true> : multiply<8, true>)(product);
  (layout.bits == 4 ? multiply<4, false> : multiply<8, false>)(product);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
