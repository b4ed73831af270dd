#include "kernels/portable/matrix.h"

#include <algorithm>
#include <span>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

constexpr size_t tile_rows = 4;

// Loads 0 < count <= 4 elements, and leaves the other lanes 0.
template <class Number>
Vector<Number> load_first(const Number* from, size_t count) {
  if (count == lanes_of<Number>) return load<Number>(from);
  Vector<Number> vector{from[0]};
  if constexpr (lanes_of<Number> == 4) {
    if (count > 1) vector[1] = from[1];
    if (count > 2) vector[2] = from[2];
  }
  return vector;
}

template <class Number>
void store_first(Number* to, Vector<Number> vector, size_t count) {
  if (count == lanes_of<Number>) return store(to, vector);
  to[0] = vector[0];
  if constexpr (lanes_of<Number> == 4) {
    if (count > 1) to[1] = vector[1];
    if (count > 2) to[2] = vector[2];
  }
}

// Up to four rows of the product, one vector of columns at a time. With fewer, the last row is
// computed again in the place of the others.
template <class Number, bool Adds>
[[gnu::noinline]] void multiply_narrow_rows(const MatrixProduct& shape, size_t first_row,
                                            const Number* a, const Number* b, Number* c) {
  size_t rows[tile_rows];
  for (size_t r = 0; r < tile_rows; ++r) rows[r] = std::min(first_row + r, shape.rows - 1);
  for (size_t column = 0; column < shape.columns; column += lanes_of<Number>) {
    const size_t count = std::min(lanes_of<Number>, shape.columns - column);
    Vector<Number> sums[tile_rows] = {};
    for (size_t r = 0; Adds && r < tile_rows; ++r)
      sums[r] = load_first(c + rows[r] * shape.c_stride + column, count);
    for (size_t k = 0; k < shape.depth; ++k) {
      const Vector<Number> weights = load_first(b + k * shape.b_stride + column, count);
      for (size_t r = 0; r < tile_rows; ++r)
        sums[r] += splat(a[rows[r] * shape.a_stride + k]) * weights;
    }
#pragma GCC unroll 4
    for (size_t r = 0; r < tile_rows; ++r)
      store_first(c + rows[r] * shape.c_stride + column, sums[r], count);
  }
}

struct MultiplyLanes {
  template <class Number>
  static Vector<Number> product(Number factor, Vector<Number> weights) {
    return splat(factor) * weights;
  }
};

// For 64-bit integers, which hosts multiply slowly. Only the low 32 bits of its sums are right.
struct MultiplyLowHalves {
  static Vector<uint64_t> product(uint64_t factor, Vector<uint64_t> weights) {
    return reinterpret_cast<Vector<uint64_t>>(splat(static_cast<uint32_t>(factor)) *
                                              reinterpret_cast<Vector<uint32_t>>(weights));
  }
};

// Adds to `Rows` rows of C, whose columns fill whole tiles.
template <class Number, size_t Rows, size_t Vectors, class Multiply>
[[gnu::noinline]] void add_tiles(const MatrixProduct& given, const Number* a, const Number* b,
                                 Number* c) {
  constexpr size_t lanes = lanes_of<Number>;
  const MatrixProduct shape = given;
  for (size_t column = 0; column < shape.columns; column += Vectors * lanes) {
    Vector<Number> sums[Rows][Vectors];
    for (size_t r = 0; r < Rows; ++r) {
      for (size_t v = 0; v < Vectors; ++v)
        sums[r][v] = load<Number>(c + r * shape.c_stride + column + v * lanes);
    }
    for (size_t k = 0; k < shape.depth; ++k) {
      for (size_t r = 0; r < Rows; ++r) {
        const Number factor = a[r * shape.a_stride + k];
        for (size_t v = 0; v < Vectors; ++v)
          sums[r][v] +=
              Multiply::product(factor, load<Number>(b + k * shape.b_stride + column + v * lanes));
      }
    }
    for (size_t r = 0; r < Rows; ++r) {
      for (size_t v = 0; v < Vectors; ++v)
        store(c + r * shape.c_stride + column + v * lanes, sums[r][v]);
    }
  }
}

template <class Number>
[[gnu::noinline]] Number dot(const Number* a, const Number* b, size_t count) {
  constexpr size_t lanes = lanes_of<Number>;
  Vector<Number> even{};
  Vector<Number> odd{};
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even += load<Number>(a + i) * load<Number>(b + i);
    odd += load<Number>(a + i + lanes) * load<Number>(b + i + lanes);
  }
  Number sum = 0;
  for (size_t lane = 0; lane < lanes; ++lane) sum += even[lane] + odd[lane];
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

template <class Multiply, class Number>
void add_bands(const MatrixProduct& shape, const Number* a, const Number* b, Number* c) {
  // A band of B's rows stays in the cache while a chunk of A's rows passes it.
  constexpr size_t chunk_rows = 64;
  const size_t band_depth = shape.rows < tile_rows ? 8 : 32;
  MatrixProduct band = shape;
  band.columns -= shape.columns % (4 * lanes_of<Number>);
  for (size_t first = 0; band.columns > 0 && first < shape.rows; first += chunk_rows) {
    const size_t last = std::min(first + chunk_rows, shape.rows);
    for (size_t k = 0; k < shape.depth; k += band_depth) {
      band.depth = std::min(band_depth, shape.depth - k);
      for (size_t row = first; row < last;) {
        const bool is_whole = row + tile_rows <= last;
        (is_whole ? add_tiles<Number, tile_rows, 2, Multiply>
                  : add_tiles<Number, 1, 4, Multiply>)(band, a + row * shape.a_stride + k,
                                                       b + k * shape.b_stride,
                                                       c + row * shape.c_stride);
        row += is_whole ? tile_rows : 1;
      }
    }
  }
  MatrixProduct edge = shape;
  edge.columns -= band.columns;
  for (size_t row = 0; edge.columns > 0 && row < shape.rows; row += tile_rows)
    multiply_narrow_rows<Number, true>(edge, row, a, b + band.columns, c + band.columns);
}

// No magnitude in a matrix of int64 is larger than this.
[[gnu::noinline]] double magnitude_bound(const uint64_t* matrix, size_t rows, size_t columns,
                                         size_t stride) {
  uint64_t bits = 0;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const auto value = static_cast<int64_t>(matrix[row * stride + column]);
      bits |= static_cast<uint64_t>(value ^ (value >> 63));
    }
  }
  return static_cast<double>(bits) + 1;
}

// Adds the product to a C of zeros and returns true, if no sum can leave the range of int32.
bool try_low_halves(const MatrixProduct& shape, const uint64_t* a, const uint64_t* b, uint64_t* c) {
  // With few rows, looking through B would take as long as the product.
  if (shape.rows < tile_rows) return false;
  const double largest_term = magnitude_bound(a, shape.rows, shape.depth, shape.a_stride) *
                              magnitude_bound(b, shape.depth, shape.columns, shape.b_stride);
  if (largest_term * static_cast<double>(shape.depth) > INT32_MAX) return false;
  add_bands<MultiplyLowHalves>(shape, a, b, c);
  for (size_t row = 0; row < shape.rows; ++row) {
    for (uint64_t& sum : std::span(c + row * shape.c_stride, shape.columns))
      sum = static_cast<uint64_t>(int64_t{static_cast<int32_t>(sum)});
  }
  return true;
}

}  // namespace

template <class Number>
void multiply_narrow(const MatrixProduct& shape, const void* a, const void* b, void* c) {
  for (size_t row = 0; row < shape.rows; row += tile_rows) {
    multiply_narrow_rows<Number, false>(shape, row, static_cast<const Number*>(a),
                                        static_cast<const Number*>(b), static_cast<Number*>(c));
  }
}

void add_product(const MatrixProduct& shape, const double* a, const double* b, double* c) {
  add_bands<MultiplyLanes>(shape, a, b, c);
}

template <class Number>
void multiply_matrices(const MatrixProduct& shape, const void* a, const void* b, void* c) {
  const auto* const left = static_cast<const Number*>(a);
  const auto* const right = static_cast<const Number*>(b);
  auto* const result = static_cast<Number*>(c);
  // The strides tell a product with one column from one column of a product.
  if (shape.b_stride == 1 && shape.c_stride == 1) {
    for (size_t row = 0; row < shape.rows; ++row)
      result[row] = dot(left + row * shape.a_stride, right, shape.depth);
    return;
  }
  if (shape.columns < 4 * lanes_of<Number>) return multiply_narrow<Number>(shape, a, b, c);
  for (size_t row = 0; row < shape.rows; ++row)
    std::fill_n(result + row * shape.c_stride, shape.columns, 0);
  if constexpr (std::is_same_v<Number, uint64_t>) {
    if (try_low_halves(shape, left, right, result)) return;
  }
  add_bands<MultiplyLanes>(shape, left, right, result);
}

template MultiplyKernel multiply_narrow<float>;
template MultiplyKernel multiply_narrow<uint32_t>;
template MultiplyKernel multiply_matrices<double>;
template MultiplyKernel multiply_matrices<uint32_t>;
template MultiplyKernel multiply_matrices<uint64_t>;

}  // namespace fourlane::kernels::portable
