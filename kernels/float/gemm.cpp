#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/common/halves.h"
#include "kernels/common/rows.h"
#include "kernels/common/tiling.h"
#include "kernels/host.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t broadcast_rows = accumulators / 2;
// The rows of a tile with twelve sums.
constexpr size_t tall_rows = 6;
#ifdef FOURLANE_TARGET_RELAXED
constexpr bool asks_host_for_rows = true;
#else
// Without a fused multiply-add, each product needs one more register.
constexpr bool asks_host_for_rows = false;
#endif

// A product is cut into chunks, which fit the caches, and those into tiles, which fit the
// registers. A tile's rows of A stay in the L1 cache while the chunk's panels of B pass by. Those
// panels stay in L2 while the chunk's rows pass by.
constexpr size_t max_chunk_rows = 192;
constexpr size_t chunk_floats = 40 * 1024;

// Some columns of some rows of a product. The list of rows is padded with its last entry.
struct Chunk {
  const Gemm& shape;
  const float* const* a_rows;
  size_t rows;
  size_t first_column, end_column;
  const float* panels;
  const float* bias;
  const float* residual;
  float* c;
};

// The bias for one vector of a tile, which may overhang the edge of its chunk.
[[gnu::noinline]] Floats bias_at_edge(const Chunk& chunk, size_t column) {
  if (chunk.bias == nullptr || column >= chunk.end_column) return 0.0f;
  return load(chunk.bias + column, std::min(lanes, chunk.end_column - column));
}

// The epilogue and the store for one vector of a tile that overhangs the edge of its chunk.
void store_at_edge(const Chunk& chunk, size_t row, size_t column, Floats sum) {
  const Gemm& shape = chunk.shape;
  if (row >= chunk.rows || column >= chunk.end_column) return;
  const size_t count = std::min(lanes, chunk.end_column - column);
  const size_t at = row * shape.c_stride + column;
  if (chunk.residual != nullptr) sum += load(chunk.residual + at, count);
  store(chunk.c + at, clamp(sum, shape.clamp.low, shape.clamp.high), count);
}

// Takes a vector of each row of A against as many rows of a panel, and moves both on.
template <size_t Rows, size_t... Lanes>
[[gnu::always_inline]] inline void multiply_by_lanes(const float* (&a)[Rows], const float*& b,
                                                     Floats (&sums)[Rows][2],
                                                     std::index_sequence<Lanes...> /*all*/) {
  Floats factors[Rows];
  for (size_t r = 0; r < Rows; ++r) factors[r] = load(std::exchange(a[r], a[r] + lanes));
  const auto add_row = [&]<size_t Lane>(std::integral_constant<size_t, Lane>) {
    for (size_t v = 0; v < 2; ++v) {
      const Floats weights = load(b + Lane * panel_width + v * lanes);
      for (size_t r = 0; r < Rows; ++r)
        sums[r][v] = mul_add(lane_of<Lane>(factors[r]), weights, sums[r][v]);
    }
  };
  (add_row(std::integral_constant<size_t, Lanes>()), ...);
  b += lanes * panel_width;
}

// Takes one element of each row of A against a row of each panel, and moves both on.
template <size_t Rows, size_t Panels>
[[gnu::always_inline]] inline void multiply_by_broadcast(const float* (&a)[Rows],
                                                         const float* (&b)[Panels],
                                                         Floats (&sums)[Rows][2 * Panels]) {
  for (size_t p = 0; p < Panels; ++p) {
    const Floats first = load(b[p]);
    const Floats second = load(b[p] + lanes);
    b[p] += panel_width;
    for (size_t r = 0; r < Rows; ++r) {
      const Floats factor = *a[r];
      sums[r][2 * p] = mul_add(factor, first, sums[r][2 * p]);
      sums[r][2 * p + 1] = mul_add(factor, second, sums[r][2 * p + 1]);
    }
  }
  for (size_t r = 0; r < Rows; ++r) ++a[r];
}

// A tile of several panels takes them from equal parts of the chunk, and this gives the columns of
// such a part. Each part is then one long stream from memory, which the processor fetches ahead.
size_t part_columns(const Chunk& chunk, size_t parts) {
  return rounded_up(chunk.end_column - chunk.first_column, parts * panel_width) / parts;
}

// Where vector `v` of such a tile lies, from its first column.
size_t vector_offset(size_t v, size_t part) { return v / 2 * part + v % 2 * lanes; }

// Computes `Rows` rows of the chunk, `Panels` panels at a time. It is a function of its own because
// V8 optimizes a function only between calls. Unrolled further, it runs out of registers there.
template <size_t Rows, size_t Panels, Tile Kind = Tile::broadcast>
[[gnu::noinline]] void multiply_rows(const Chunk& chunk, size_t row) {
  constexpr size_t vectors = 2 * Panels;
  const Gemm& shape = chunk.shape;
  const size_t depth = shape.depth;
  const size_t end = chunk.end_column;
  const size_t last_panel_column = (end - 1) / panel_width * panel_width;
  const size_t part = part_columns(chunk, Panels);

  for (size_t column = chunk.first_column; column < chunk.first_column + part;
       column += panel_width) {
    const bool is_whole = column + (Panels - 1) * part + panel_width <= end;
    Floats sums[Rows][vectors];
    for (size_t v = 0; v < vectors; ++v) {
      const size_t at = column + vector_offset(v, part);
      const Floats bias = chunk.bias == nullptr ? 0.0f
                          : is_whole            ? load(chunk.bias + at)
                                                : bias_at_edge(chunk, at);
      for (size_t r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
    const float* b[Panels];
    for (size_t p = 0; p < Panels; ++p) {
      b[p] = chunk.panels + std::min(column + p * part, last_panel_column) * shape.taps * depth;
    }

    for (size_t tap = 0; tap < shape.taps; ++tap) {
      const size_t offset = shape.tap_offsets != nullptr ? shape.tap_offsets[tap] : 0;
      const float* a[Rows];
      for (size_t r = 0; r < Rows; ++r) a[r] = chunk.a_rows[row + r] + offset;
      size_t left = depth;
      if constexpr (Kind == Tile::by_lane) {
        for (; left >= lanes; left -= lanes)
          multiply_by_lanes(a, b[0], sums, std::make_index_sequence<lanes>());
      }
      for (; left > 0; --left) multiply_by_broadcast(a, b, sums);
    }

    if (is_whole && row + Rows <= chunk.rows) {
      const size_t stride = shape.c_stride;
      const size_t at = row * stride + column;
      if (const float* residual = chunk.residual; residual != nullptr) {
        for (size_t r = 0; r < Rows; ++r) {
          for (size_t v = 0; v < vectors; ++v)
            sums[r][v] += load(residual + at + r * stride + vector_offset(v, part));
        }
      }
      const Floats low = shape.clamp.low;
      const Floats high = shape.clamp.high;
      float* c = chunk.c + at;
      for (size_t r = 0; r < Rows; ++r) {
        for (size_t v = 0; v < vectors; ++v)
          store(c + r * stride + vector_offset(v, part), clamp(sums[r][v], low, high));
      }
    } else {
      Floats spilled[Rows * vectors];
      for (size_t r = 0; r < Rows; ++r) {
        for (size_t v = 0; v < vectors; ++v) spilled[r * vectors + v] = sums[r][v];
      }
#pragma GCC unroll 1
      for (size_t i = 0; i < Rows * vectors; ++i) {
        store_at_edge(chunk, row + i / vectors, column + vector_offset(i % vectors, part),
                      spilled[i]);
      }
    }
  }
}

constexpr size_t half_row_panels = 4;

// One of the rows by a panel of half floats from each part of the chunk, at `column` of the part.
template <Half Format>
[[gnu::noinline]] void multiply_half_row(const Chunk& chunk, const uint16_t* panels, size_t row,
                                         size_t column) {
  constexpr size_t count = half_row_panels;
  const size_t part = part_columns(chunk, count);
  const Gemm& shape = chunk.shape;
  const size_t end = chunk.end_column;
  const size_t last_panel_column = (end - 1) / panel_width * panel_width;
  // It is filled and emptied in plain loops, so that only the loop between them is unrolled.
  Floats spilled[2 * count];
#pragma GCC unroll 1
  for (size_t v = 0; v < 2 * count; ++v)
    spilled[v] = bias_at_edge(chunk, column + vector_offset(v, part));
  Floats sums[2 * count];
  const uint16_t* b[count];
  for (size_t p = 0; p < count; ++p)
    b[p] = panels + std::min(column + p * part, last_panel_column) * shape.depth;
  for (size_t v = 0; v < 2 * count; ++v) sums[v] = spilled[v];
  const PanelWidener<Format> widener;
  const float* const a = chunk.a_rows[0] + row * shape.a_stride;
  for (size_t k = 0; k < shape.depth; ++k) {
    const Floats factor = a[k];
    for (size_t p = 0; p < count; ++p) {
      Floats first, second;
      widener(b[p] + k * panel_width, first, second);
      sums[2 * p] = mul_add(factor, first, sums[2 * p]);
      sums[2 * p + 1] = mul_add(factor, second, sums[2 * p + 1]);
    }
  }
  for (size_t v = 0; v < 2 * count; ++v) spilled[v] = sums[v];
#pragma GCC unroll 1
  for (size_t v = 0; v < 2 * count; ++v)
    store_at_edge(chunk, row, column + vector_offset(v, part), spilled[v]);
}

// With few rows left, wider tiles keep every accumulator busy.
void multiply_chunk(const Chunk& chunk, bool by_lane) {
  const bool is_tall = by_lane || (asks_host_for_rows && host_fits_twelve_sums);
  for (size_t row = 0; row < chunk.rows; row += is_tall ? tall_rows : broadcast_rows) {
    const size_t left = chunk.rows - row;
    const size_t columns = chunk.end_column - chunk.first_column;
    if (left == 1 && columns > 2 * panel_width) {
      multiply_rows<1, 4>(chunk, row);
    } else if (left <= 2) {
      multiply_rows<2, 2>(chunk, row);
    } else if (!by_lane && (!is_tall || left <= broadcast_rows)) {
      multiply_rows<broadcast_rows, 1>(chunk, row);
    } else if (!by_lane) {
      if constexpr (asks_host_for_rows) multiply_rows<tall_rows, 1>(chunk, row);
    } else if constexpr (lanes == 4) {
      multiply_rows<tall_rows, 1, Tile::by_lane>(chunk, row);
    }
  }
}

// wasm does not say what its host is, but infinity - infinity gives a negative NaN on x86 alone.
bool is_arm_host() {
  const volatile float huge = infinity;
  return !std::signbit(huge - huge);  // NOLINT(misc-redundant-expression)
}

}  // namespace

void gemm(const Gemm& shape, const float* a, const float* panels, const float* bias,
          const float* residual, float* c) {
  if (shape.rows == 0 || shape.columns == 0) return;
  const bool by_lane =
      lanes == 4 && (shape.tile == Tile::for_host ? is_arm_host() : shape.tile == Tile::by_lane);
  const size_t depth = shape.taps * shape.depth;
  const size_t column_bytes = depth * sizeof(float);
  const size_t chunk_rows = part_size(shape.rows, max_chunk_rows, 12);
  // One or two rows read each weight once, so nothing is gained by keeping it near.
  const bool streams = shape.rows <= 2;
  const size_t chunk_columns =
      streams ? shape.columns
              : part_size(shape.columns, chunk_floats / (depth + 1) + 1, panel_width);
  const float* a_rows[max_chunk_rows + tall_rows];
  RowWalk walk(shape);
  size_t fetched = 0;
  for (size_t first = 0; first < shape.rows; first += chunk_rows) {
    const size_t rows = std::min(chunk_rows, shape.rows - first);
    for (size_t r = 0; r < rows; ++r) a_rows[r] = a + walk.next();
    std::fill_n(a_rows + rows, tall_rows, a_rows[rows - 1]);

    const size_t at = first * shape.c_stride;
    for (size_t column = 0; column < shape.columns; column += chunk_columns) {
      const size_t end = std::min(shape.columns, column + chunk_columns);
      if (!streams && !shape.panels_are_cached)
        fetched = fetch_ahead(panels, fetched, end * column_bytes, shape.columns * column_bytes);
      multiply_chunk({shape, a_rows, rows, column, end, panels, bias,
                      residual != nullptr ? residual + at : nullptr, c + at},
                     by_lane);
    }
  }
}

void half_row_gemm(const Gemm& shape, Half format, const float* a, const uint16_t* panels,
                   const float* bias, const float* residual, float* c) {
  const Chunk chunk{shape, &a, shape.rows, 0, shape.columns, nullptr, bias, residual, c};
  for (size_t column = 0; column < part_columns(chunk, half_row_panels); column += panel_width) {
    for (size_t row = 0; row < shape.rows; ++row) {
      if (format == Half::float16) {
        multiply_half_row<Half::float16>(chunk, panels, row, column);
      } else {
        multiply_half_row<Half::bfloat16>(chunk, panels, row, column);
      }
    }
  }
}

void pack(const Packing& shape, const float* from, float* panels) {
  // Whole rows are read a band at a time, so that each cache line is fetched once.
  const size_t band = shape.column_stride == 1 ? 16 : shape.depth;
  for (size_t first = 0; first < shape.depth; first += band) {
    const size_t depth = std::min(band, shape.depth - first);
    for (size_t column = 0; column < shape.columns; column += panel_width) {
      const size_t width = std::min(panel_width, shape.columns - column);
      for (size_t tap = 0; tap < shape.taps; ++tap) {
        const float* const corner = from + tap * shape.tap_stride + first * shape.depth_stride +
                                    column * shape.column_stride;
        float* const to =
            panels + column * shape.taps * shape.depth + (tap * shape.depth + first) * panel_width;
        if (width == panel_width && shape.column_stride == 1) {
          for (size_t k = 0; k < depth; ++k) {
            for (size_t n = 0; n < panel_width; n += lanes)
              store(to + k * panel_width + n, load(corner + k * shape.depth_stride + n));
          }
        } else if (width == panel_width && shape.depth_stride == 1) {
          transpose_matrix(width, depth, corner, shape.column_stride, to, panel_width);
        } else {
          for (size_t k = 0; k < depth; ++k) {
            for (size_t n = 0; n < panel_width; ++n) {
              to[k * panel_width + n] =
                  n < width ? corner[k * shape.depth_stride + n * shape.column_stride] : 0;
            }
          }
        }
      }
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
