// What matrix products and convolutions share: packed weights, and what follows the product.
#pragma once

#include "ops/elementwise/chain.h"

namespace fourlane {

// The position of the weights among the inputs of every product.
inline constexpr uint8_t weights_input = 1;

// The elements that one packed matrix takes.
size_t packed_size(const Planning& p, const kernels::Packing& packing);

// Packs `count` matrices that lie `stride` apart. The result keeps the shape of `weights`, and
// their type, which is float32 or a half float.
Operand packed(Planning& p, const Operand& weights, const kernels::Packing& packing, size_t count,
               size_t stride);

// The rank of a matrix product, which is unknown if that of a factor is.
int product_rank(int a, int b);

// [batch..., rows, depth] times [batch..., depth, columns], in a scratch tensor. The batches
// broadcast. Any number type will do, so this links kernels that only the full engine has room for.
Operand multiplied(Planning& p, const Operand& a, const Operand& b);
// As multiplied(), for float32, with any strides in `b`.
Operand multiplied_floats(Planning& p, const Operand& a, const View& b);
// As multiplied(), for int32, with a kernel that is small enough for lite.
Operand multiplied_int32(Planning& p, const Operand& a, const Operand& b);

// The positions of the epilogue's operands. Its bounds are the attributes "low" and "high".
inline constexpr uint8_t bias_input = 2;
inline constexpr uint8_t residual_input = 3;

// Plans what follows a product: y = activations(clamp(product + bias + residual)). What the
// product's kernel cannot apply gets steps of its own.
class Epilogue {
 public:
  // The kernel takes a residual only if it can, and only one of the product's own shape.
  // With `may_add_in_place`, its steps can write the product over a residual that dies here.
  Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual = true,
           bool may_add_in_place = false);

  // Where the kernel writes, and what it is left to apply.
  Operand product;
  descriptor::Epilogue in_kernel;

  // Emits the rest, once the kernel's steps are planned, and returns y.
  Operand emit_rest();
  // As emit_rest(), after a kernel that applied the bias alone.
  Operand emit_all_but_bias();

 private:
  Planning& p_;
  descriptor::Epilogue afterwards_;
};

// Applies all of an epilogue to `y` in place, in steps of its own. A residual has the shape of `y`.
void emit_epilogue(Planning& p, const descriptor::Epilogue& epilogue, const Operand& y);

// An epilogue as a step on the CPU holds it.
struct StepEpilogue {
  Address bias, residual;
  kernels::Clamp clamp;
  Activations activations;

  explicit StepEpilogue(const descriptor::Epilogue& epilogue)
      : bias(epilogue.bias.address),
        residual(epilogue.residual.address),
        clamp(epilogue.clamp),
        activations(epilogue.activations) {}
};

// One packed matrix, as a step sees it.
struct Panels {
  const void* data;
  // Null for float32. Half floats are widened into it, `strip_columns` at a time. The threads of a
  // split each have such a strip, one after another.
  float* strips = nullptr;
  size_t strip_columns = 0;
  kernels::Half format = {};
};

// Packed matrices for products of one shape, with the scratch that half floats need.
class PackedWeights {
 public:
  PackedWeights(Planning& p, const Operand& panels, const kernels::Gemm& gemm);

  // The matrix that starts at element `first`, for this thread of split_products().
  Panels from(const StepContext& context, size_t first, size_t thread) const;

 private:
  DataType type_;
  Address panels_, strips_;
  size_t strip_columns_ = 0, strip_size_ = 0;
};

// As the kernel, on several threads if that pays, and with the activations on each piece while it
// is in the cache.
void run_gemm(const StepContext& context, const kernels::Gemm& gemm, const float* a,
              const Panels& panels, const float* bias, const float* residual, float* c,
              const Activations& activations);
// In the units of StepContext::split().
inline uint64_t cost_of(const kernels::Gemm& gemm) {
  return uint64_t{gemm.rows} * gemm.columns * (gemm.depth * gemm.taps / 8 + 1);
}

// Calls product(i, thread) for `count` products of one shape. Many are shared out whole; few are
// left to split themselves.
template <class Product>
void split_products(const StepContext& context, size_t count, const kernels::Gemm& gemm,
                    const Product& product) {
  context.split(count, count >= 2 * context.threads() ? cost_of(gemm) : 0,
                [&](size_t first, size_t last, size_t thread) {
                  for (size_t i = first; i < last; ++i) product(i, thread);
                });
}

}  // namespace fourlane
