#include "ops/linalg/direct_product.h"

#include <algorithm>

namespace fourlane {
namespace {

using kernels::KernelSet;
using kernels::portable::MatrixProduct;
using kernels::portable::MultiplyKernel;

enum class Method : uint8_t {
  portable,
  one_column,     // Dot products of B with each row of A.
  dot_columns,    // Dot products of each row of A with each column of B.
  weighted_rows,  // Each row of A weights the rows of B.
  streamed_rows,  // The same for one row of A, and a B that is too large for the cache.
};

// So many rows or columns of B stay in the cache while the rows of A pass them.
constexpr size_t band = 16;

// Here `b_stride` lies between the columns of B.
void dot_columns(const KernelSet& kernels, const MatrixProduct& shape, const float* a,
                 const float* b, float* c) {
  const size_t step = shape.rows == 1 ? shape.columns : band;
  for (size_t column = 0; column < shape.columns; column += step) {
    for (size_t row = 0; row < shape.rows; ++row) {
      kernels.dot_rows(std::min(step, shape.columns - column), shape.depth,
                       a + row * shape.a_stride, b + column * shape.b_stride, shape.b_stride,
                       c + row * shape.c_stride + column);
    }
  }
}

void add_weighted_rows(const KernelSet& kernels, const MatrixProduct& shape, const float* a,
                       const float* b, float* c) {
  for (size_t k = 0; k < shape.depth; k += band) {
    for (size_t row = 0; row < shape.rows; ++row) {
      kernels.weigh_rows(std::min(band, shape.depth - k), shape.columns,
                         a + row * shape.a_stride + k, b + k * shape.b_stride, shape.b_stride,
                         c + row * shape.c_stride);
    }
  }
}

// Memory is quickest for a few long streams, so this reads four parts of B side by side. An odd
// gap keeps them from meeting in the same sets of the cache.
void add_streamed_rows(const KernelSet& kernels, const MatrixProduct& shape, const float* a,
                       const float* b, float* c) {
  constexpr size_t streams = 4;
  const size_t gap = (shape.depth / streams + 1) | 1;
  for (size_t first = 0; first < gap; ++first) {
    float factors[streams];
    size_t count = 0;
    for (size_t k = first; k < shape.depth; k += gap) factors[count++] = a[k];
    kernels.weigh_rows(count, shape.columns, factors, b + first * shape.b_stride,
                       gap * shape.b_stride, c);
  }
}

struct DirectProducts {
  Method method;
  MultiplyKernel* kernel;
  Batch batch;
  // Between the matrices of B, in elements.
  Strides b_strides;
  size_t b_depth_stride, b_column_stride;
  size_t element_bytes;
  Address a, b, y;

  // Few products are cut along their longer side, into a piece for each thread.
  void operator()(const StepContext& context) const {
    constexpr size_t unit = 32;
    const size_t count = batch.batch.elements();
    const size_t pieces = count < 2 * context.threads() ? context.threads() : 1;
    const bool cuts_rows = batch.rows >= batch.columns;
    const size_t length = std::max(batch.rows, batch.columns);
    const size_t piece_length = (length / pieces / unit + 1) * unit;
    const uint64_t cost = uint64_t{batch.rows} * batch.columns * (batch.depth / 4 + 1) / pieces;
    context.split(count * pieces, cost, [&](size_t first, size_t last, size_t /*thread*/) {
      MatrixProduct shape{batch.rows,
                          batch.columns,
                          batch.depth,
                          batch.row_stride,
                          method == Method::dot_columns ? b_column_stride : b_depth_stride,
                          batch.columns};
      for (size_t i = first; i < last; ++i) {
        const size_t start = i % pieces * piece_length;
        if (start >= length) continue;
        (cuts_rows ? shape.rows : shape.columns) = std::min(piece_length, length - start);
        run_piece(context, shape, i / pieces, cuts_rows ? start : 0, cuts_rows ? 0 : start);
      }
    });
  }

  void run_piece(const StepContext& context, const MatrixProduct& shape, size_t matrix, size_t row,
                 size_t column) const {
    const auto at = [&](Address address, size_t element) {
      return context.at(address + element * element_bytes);
    };
    const float* const left = at(a, batch.a_offset(matrix) + row * batch.row_stride);
    const float* const right = at(b, batch.offset(matrix, b_strides) + column * b_column_stride);
    float* const result = at(y, (matrix * batch.rows + row) * batch.columns + column);
    switch (method) {
      case Method::portable: return kernel(shape, left, right, result);
      case Method::one_column:
        return context.kernels.dot_rows(shape.rows, shape.depth, right, left, shape.a_stride,
                                        result);
      case Method::dot_columns: return dot_columns(context.kernels, shape, left, right, result);
      case Method::weighted_rows:
        return add_weighted_rows(context.kernels, shape, left, right, result);
      case Method::streamed_rows:
        return add_streamed_rows(context.kernels, shape, left, right, result);
    }
  }
};

void emit(Planning& p, Method method, MultiplyKernel* kernel, const Batch& batch, Address a,
          const View& b, const Operand& y) {
  if (y.elements() == 0) return;
  const bool adds = method == Method::weighted_rows || method == Method::streamed_rows;
  if (adds || batch.depth == 0) emit_broadcast(p, zero(y.type), y);
  if (batch.depth == 0) return;
  const kernels::Packing layout = matrix_packing(b);
  p.step(DirectProducts{.method = method,
                        .kernel = kernel,
                        .batch = batch,
                        .b_strides = batch.strides_for(b),
                        .b_depth_stride = layout.depth_stride,
                        .b_column_stride = layout.column_stride,
                        .element_bytes = size_of(y.type),
                        .a = a,
                        .b = b.tensor.address,
                        .y = y.address});
}

}  // namespace

bool emit_direct_product(Planning& p, const Batch& batch, Address a, const View& b,
                         const Operand& y) {
  constexpr size_t few_rows = 6;
  constexpr size_t long_side = 512;
  const kernels::Packing layout = matrix_packing(b);
  const bool has_whole_rows = layout.column_stride == 1;
  const bool has_whole_columns = layout.depth_stride == 1;
  const bool is_narrow =
      batch.columns <= 4 || (batch.columns < 64 && batch.columns * batch.depth < 256);
  Method method = Method::portable;
  if (has_whole_columns && batch.columns == 1) {
    method = Method::one_column;
  } else if (!has_whole_rows || !is_narrow) {
    if (batch.rows > few_rows || !(has_whole_rows || has_whole_columns)) return false;
    const bool streams = batch.rows == 1 && std::min(batch.depth, batch.columns) >= long_side;
    method = !has_whole_rows ? Method::dot_columns
             : streams       ? Method::streamed_rows
                             : Method::weighted_rows;
  }
  emit(p, method, kernels::portable::multiply_narrow<float>, batch, a, b, y);
  return true;
}

void emit_portable_product(Planning& p, MultiplyKernel* kernel, const Batch& batch, Address a,
                           const View& b, const Operand& y) {
  emit(p, Method::portable, kernel, batch, a, b, y);
}

}  // namespace fourlane
