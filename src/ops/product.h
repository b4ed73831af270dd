// What matrix products and convolutions share: packed weights, and what follows the product.
#pragma once

#include "ops/loops.h"

namespace fourlane {

// The floats that one packed matrix takes.
size_t packed_size(const Planning& p, const kernels::Packing& packing);

// Packs `count` matrices that lie `stride` apart. The result keeps the shape of `weights`.
Operand packed(Planning& p, const Operand& weights, const kernels::Packing& packing, size_t count,
               size_t stride);

// The rank of a matrix product, which is unknown if that of a factor is.
int product_rank(int a, int b);

// [batch..., rows, depth] times [batch..., depth, columns], in a scratch tensor. The batches
// broadcast. Any number type will do; only float32 is vectorized.
Operand multiplied(Planning& p, const Operand& a, const Operand& b);

// The end of a product: y = clamp(product + bias + residual). The bias is input 2, the residual
// input 3, and the bounds are the attributes "low" and "high". All are optional.
class Epilogue {
 public:
  // The kernel takes a residual only if it can, and only one of the product's own shape.
  Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual = true);

  // Where the kernel writes, and what it is left to apply.
  Operand product;
  Address bias;
  Address residual;
  kernels::Clamp clamp;

  // Emits the rest, once the kernel's steps are planned, and returns y.
  Operand finish();
  // As finish(), after a kernel that applied the bias alone.
  Operand finish_unclamped();

 private:
  Planning& p_;
  kernels::Clamp late_clamp_;
  bool late_residual_ = false;
};

}  // namespace fourlane
