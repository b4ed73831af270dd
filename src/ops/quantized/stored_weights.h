// Products by weights that stay as the file has them. Only a strip of columns at a time is put into
// a form that the kernels read.
#pragma once

#include "ops/common/wide.h"

namespace fourlane {

// One or more matrices, each stored as [columns, depth]. Neither size may be 0.
struct StoredWeights {
  enum class Format : uint8_t {
    floats,
    // Unsigned, with the low bits of a byte first. Each column starts at a whole byte.
    integers,
    // The two codes of bitsandbytes, with the high bits of a byte first. Their blocks run on from
    // one column into the next.
    fp4,
    nf4,
  };

  Format format = Format::floats;
  size_t depth = 0, columns = 0;
  // Of integers: 2, 4 or 8 bits each, and the bytes of a column with any padding.
  size_t bits = 0, column_bytes = 0;
  // A power of two from 16. For integers, 0 gives each column one scale and one zero point.
  size_t block_size = 0;
  // The scales and the bias are float32. The zero points are floats too, or else are packed as the
  // integers are, in whole bytes for each column, or without blocks for each matrix.
  Operand values, scales, zero_points, bias;
};

// A whole matrix of bitsandbytes' codes as floats, [columns, depth], in a scratch tensor.
Operand decoded(Planning& p, const StoredWeights& weights);

// What a step holds to multiply by such weights.
class StoredProduct {
 public:
  StoredProduct() = default;
  // The caller has checked the sizes of the operands.
  StoredProduct(Planning& p, const StoredWeights& weights, size_t most_rows);

  // y = a times one of the matrices, plus its bias. It splits the columns over the threads.
  void run(const StepContext& context, size_t matrix, const float* a, size_t rows, float* y) const;

 private:
  struct Strip;

  const float* decoded(const StepContext& context, const Strip& strip) const;
  kernels::BlockWeights blocks_of(const StepContext& context, const Strip& strip) const;
  void stage_quantization(const StepContext& context, const Strip& strip, float* scales,
                          float* zero_points) const;
  void multiply_rows(const StepContext& context, const Strip& strip, const float* a, size_t rows,
                     float* y) const;
  void multiply_panels(const StepContext& context, const Strip& strip, const float* a, size_t rows,
                       float* y) const;

  StoredWeights::Format format_ = {};
  size_t depth_ = 0, columns_ = 0, bits_ = 0, column_bytes_ = 0, block_size_ = 0;
  Address values_, scales_, zero_points_, bias_;
  DataType zero_point_type_ = DataType::unknown;
  size_t strip_columns_ = 0;
  // Integers as the kernels take them: in whole blocks, of 4 or 8 bits.
  kernels::BlockWeights layout_ = {};
  size_t blocks_ = 0, padded_column_bytes_ = 0;
  // Scratch. The threads share the rows, and each has its own part of the others.
  Address prepared_rows_, panels_, staged_floats_, staged_bytes_;
  size_t staged_floats_each_ = 0;
};

}  // namespace fourlane
