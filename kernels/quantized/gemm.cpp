// Products of 8-bit quantized values. The rows of A are first staged: copied into the form that the
// host's dot product takes. The zero points are subtracted afterwards, from the sums.
#include <algorithm>

#include "kernels/common/math.h"
#include "kernels/quantized/epilogue.h"
#include "kernels/quantized/panels.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t tile_rows = 4;
// The raw sums stay in the L1 cache until their epilogue, and a chunk of the weights stays in L2.
constexpr size_t held_sums = 4096;
constexpr size_t max_chunk_columns = 256;
constexpr size_t chunk_bytes = 160 * 1024;

// Some rows of A, as they are staged, against some whole panels.
struct Chunk {
  const uint8_t* a;
  size_t a_stride, rows;
  const QuantizedPanels& panels;
  size_t first_panel, columns;
  int32_t* sums;
};

template <ByteDot Dot, class Vector>
Vector add_products(Vector sum, Vector data, Vector weights, Vector ones) {
  if constexpr (Dot == ByteDot::none) {
    return sum + dot_pairs(data, weights);
  } else if constexpr (Dot == ByteDot::unsigned_pairs) {
    return sum + dot_pairs(dot_byte_pairs(data, weights), ones);
  } else {
    return add_byte_quads<Dot>(sum, data, weights);
  }
}

template <ByteDot Dot, size_t Rows>
[[gnu::noinline]] void multiply_rows(const Chunk& chunk, size_t row) {
  constexpr size_t vector_bytes = (Dot == ByteDot::none ? 2 : 4) * lanes;
  const QuantizedPanels& panels = chunk.panels;
  const size_t panel_bytes = panels.depth * panel_width;
  const size_t columns = chunk.columns;
  const auto* const spills = panels.at<Spill>(panels.spills);
  const Ints ones = math::pair_of_ones;
  int32_t* out = chunk.sums + row * columns;
  const uint8_t* starts[Rows];
  for (size_t r = 0; r < Rows; ++r)
    starts[r] = chunk.a + std::min(row + r, chunk.rows - 1) * chunk.a_stride;
  const int8_t* b = panels.at<int8_t>(panels.weights) + chunk.first_panel * panel_bytes;
  const uint32_t* spill_start = panels.at<uint32_t>(panels.spill_starts) + 2 * chunk.first_panel;

  for (size_t column = 0; column < columns; column += panel_width) {
    Ints sums[2][Rows];
    const uint8_t* a[Rows];
    for (size_t r = 0; r < Rows; ++r) {
      sums[0][r] = sums[1][r] = 0;
      a[r] = starts[r];
    }
#pragma GCC unroll 1
    for (const int8_t* const end = b + panel_bytes; b != end; b += 2 * vector_bytes) {
      const auto load_weights = [](const int8_t* from) {
        return Dot == ByteDot::none ? load_pairs(from) : load_words(from);
      };
      const Ints weights[] = {load_weights(b), load_weights(b + vector_bytes)};
      for (size_t r = 0; r < Rows; ++r) {
        const Ints data = repeat_word(a[r]);
        a[r] += 4;
        for (size_t v = 0; v < 2; ++v)
          sums[v][r] = add_products<Dot>(sums[v][r], data, weights[v], ones);
      }
    }
    for (size_t v = 0; v < 2; ++v, ++spill_start, out += lanes) {
      if constexpr (Dot == ByteDot::unsigned_pairs) {
#pragma GCC unroll 1
        for (const Spill* spill = spills + spill_start[0]; spill != spills + spill_start[1];
             ++spill) {
          const Ints weights = load_words(spill->weights);
          for (size_t r = 0; r < Rows; ++r)
            sums[v][r] = add_products<Dot>(sums[v][r], repeat_word(starts[r] + spill->position),
                                           weights, ones);
        }
      }
      for (size_t r = 0; r < Rows; ++r) store_words(out + r * columns, sums[v][r]);
    }
  }
}

template <ByteDot Dot>
void multiply_as(const Chunk& chunk) {
  if constexpr (may_have(Dot)) {
    for (size_t row = 0; row < chunk.rows; row += tile_rows) {
      (row + 1 == chunk.rows ? multiply_rows<Dot, 1> : multiply_rows<Dot, tile_rows>)(chunk, row);
    }
  }
}

void multiply_chunk(const Chunk& chunk) {
  switch (chunk.panels.dot) {
    case ByteDot::none: return multiply_as<ByteDot::none>(chunk);
    case ByteDot::unsigned_pairs: return multiply_as<ByteDot::unsigned_pairs>(chunk);
    case ByteDot::unsigned_quads: return multiply_as<ByteDot::unsigned_quads>(chunk);
    case ByteDot::signed_quads: return multiply_as<ByteDot::signed_quads>(chunk);
  }
}

void copy_run(const uint8_t* from, size_t count, uint8_t flip, uint8_t* to) {
  constexpr size_t vector_bytes = 4 * lanes;
  if (count < vector_bytes) {
#pragma GCC unroll 1
    for (size_t i = 0; i < count; ++i) to[i] = from[i] ^ flip;
    return;
  }
  const Ints flips = static_cast<int32_t>(flip * 0x01010101u);
  const size_t last = count - vector_bytes;
  for (size_t i = 0; i < last; i += vector_bytes) store_words(to + i, load_words(from + i) ^ flips);
  store_words(to + last, load_words(from + last) ^ flips);
}

void copy_run(const uint8_t* __restrict from, size_t count, uint8_t flip, int16_t* __restrict to) {
  for (size_t i = 0; i < count; ++i) to[i] = static_cast<int16_t>(from[i] ^ flip);
}

// Copies the taps of each row side by side. The padding after them is multiplied by weights of 0.
template <class Staged>
[[gnu::noinline]] void stage_rows(const Gemm& shape, const uint8_t* a, uint8_t flip, size_t stride,
                                  std::byte* staged) {
  RowWalk walk(shape);
  const size_t depth = shape.depth;
  for (size_t row = 0; row < shape.rows; ++row) {
    const uint8_t* const from = a + walk.next();
    auto* to = reinterpret_cast<Staged*>(staged + row * stride);
    for (size_t tap = 0; tap < shape.taps; ++tap, to += depth)
      copy_run(from + (shape.tap_offsets != nullptr ? shape.tap_offsets[tap] : 0), depth, flip, to);
    std::memset(to, 0, 4);
  }
}

// The sum of (value - zero point) over a staged row. Both are taken as unsigned.
[[gnu::noinline]] int32_t staged_row_sum(const uint8_t* row, size_t depth, ByteDot dot,
                                         int32_t zero_point) {
  const uint8_t flip = dot == ByteDot::signed_quads ? 0x80 : 0;
  // A widened value has a high byte of 0.
  const size_t bytes = dot == ByteDot::none ? 2 * depth : depth;
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes; ++i) sum += row[i] ^ flip;
  return static_cast<int32_t>(sum -
                              static_cast<uint32_t>(depth) * static_cast<uint32_t>(zero_point));
}

}  // namespace

void quantized_gemm(const QuantizedGemm& product, const uint8_t* a, const std::byte* packed,
                    const QuantizedEpilogue& epilogue, std::byte* scratch, void* c) {
  const Gemm& shape = product.shape;
  if (shape.rows == 0 || shape.columns == 0) return;
  const auto& panels = *reinterpret_cast<const QuantizedPanels*>(packed);
  const size_t depth = shape.taps * shape.depth;
  const bool stages_signed = panels.dot == ByteDot::signed_quads;
  const int32_t unsigned_zero = product.zero_point + (product.is_signed ? 128 : 0);
  const bool widens = panels.dot == ByteDot::none;
  const size_t stride = rounded_up((widens ? 2 * depth : depth) + 4, 4);
  (widens ? stage_rows<int16_t>
          : stage_rows<uint8_t>)(shape, a, product.is_signed != stages_signed ? 0x80 : 0, stride,
                                 scratch);
  const auto* const staged = reinterpret_cast<const uint8_t*>(scratch);
  const bool sums_rows = product.weight_zero_points != nullptr;
  auto* const row_sums = reinterpret_cast<int32_t*>(scratch + shape.rows * stride);
  for (size_t row = 0; sums_rows && row < shape.rows; ++row)
    row_sums[row] = staged_row_sum(staged + row * stride, depth, panels.dot, unsigned_zero);

  const size_t chunk_columns = part_size(
      shape.columns, std::min(max_chunk_columns, chunk_bytes / (depth + 1) + 1), panel_width);
  const size_t batch_rows = held_sums / chunk_columns / tile_rows * tile_rows;
  const size_t first_column = product.first_panel * panel_width;
  const int8_t* const weights = panels.at<int8_t>(panels.weights) + first_column * panels.depth;
  alignas(64) int32_t sums[held_sums];
  size_t fetched = 0;
  for (size_t column = 0; column < shape.columns; column += chunk_columns) {
    const size_t columns = std::min(chunk_columns, shape.columns - column);
    const size_t padded = rounded_up(columns, panel_width);
    fetched = fetch_ahead(weights, fetched, (column + columns) * panels.depth,
                          shape.columns * panels.depth);
    for (size_t row = 0; row < shape.rows; row += batch_rows) {
      const size_t rows = std::min(batch_rows, shape.rows - row);
      multiply_chunk({staged + row * stride, stride, rows, panels,
                      (first_column + column) / panel_width, padded, sums});
      apply_epilogue(epilogue,
                     {rows, columns, sums, padded, 0, (stages_signed ? 128 : 0) - unsigned_zero,
                      panels.at<int32_t>(panels.column_sums) + first_column + column,
                      sums_rows ? row_sums + row : nullptr,
                      sums_rows ? product.weight_zero_points + column : nullptr},
                     row, column, c, shape.c_stride);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
