// The shapes of a matrix product, whatever its type.
#pragma once

#include "ops/common/copy.h"

namespace fourlane {

// B is [batch..., depth, columns], or [depth] for a single column.
kernels::Packing matrix_packing(const Shape& b);
kernels::Packing matrix_packing(const View& b);

// The matrices of a product. A's rows may lie apart; B's matrices are counted, not addressed.
struct Batch {
  Shape shape, batch;
  size_t rows, columns, depth, row_stride;
  Strides a_strides{}, b_strides;

  Batch(const View& a, const Shape& b);

  // The strides between the matrices of a factor, along the axes of the batch.
  Strides strides_for(const View& factor) const;
  size_t offset(size_t i, const Strides& strides) const;
  size_t a_offset(size_t i) const { return offset(i, a_strides); }
  size_t b_number(size_t i) const { return offset(i, b_strides); }
};

}  // namespace fourlane
