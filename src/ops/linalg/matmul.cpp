#include "ops/linalg/matmul.h"

#include <algorithm>

#include "ops/common/wide.h"
#include "ops/linalg/direct_product.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

Shape batch_of(const Shape& shape) { return shape.part(0, std::max<size_t>(shape.rank(), 2) - 2); }

// The offset of matrix `i` among those of `batch`.
size_t offset_of(size_t i, const Shape& batch, const Strides& strides) {
  size_t offset = 0;
  for (size_t axis = batch.rank(); axis-- > 1; i /= batch[axis])
    offset += i % batch[axis] * strides[axis];
  return offset + i * strides[0];
}

Operand pack_view(Planning& p, const View& b) {
  const kernels::Packing packing = matrix_packing(b);
  const Shape batch = batch_of(b.shape);
  const size_t size = packed_size(p, packing);
  Operand panels = p.scratch(DataType::float32, {batch.elements(), size});
  panels.shape = b.shape;
  if (size == 0) return panels;
  const Strides strides = b.strides;
  const Address in = b.tensor.address;
  const Address out = panels.address;
  p.step([=](const StepContext& context) {
    context.split(batch.elements(), size, [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i)
        context.kernels.pack(packing, context.at(in) + offset_of(i, batch, strides),
                             context.at(out) + i * size);
    });
  });
  return panels;
}

Operand pack_matrices(Planning& p, const Operand& b) {
  const kernels::Packing packing = matrix_packing(b.shape);
  return packed(p, b, packing, batch_of(b.shape).elements(), packing.depth * packing.columns);
}

void infer_matmul(Inference& inference) {
  inference.set_rank(product_rank(inference.input(0).rank, inference.input(1).rank));
}

// Weights that fill only part of one panel are a plain matrix there, with padded rows. If they are
// also short, this gives `b` those strides: the tile kernel would spend its time on the edges.
bool view_small_panel(const Planning& p, View& b) {
  constexpr size_t short_depth = 16;
  const size_t width = p.kernels().panel_width;
  if (b.tensor.type != DataType::float32 || b.shape.rank() != 2 || b.shape[0] > short_depth ||
      b.shape[1] >= width)
    return false;
  b.strides = {static_cast<ptrdiff_t>(width), 1};
  return true;
}

// `batch` is that of the two factors.
void emit(Planning& p, const descriptor::MatMul& product, const Batch& batch, bool b_is_packed) {
  if (product.y.elements() == 0 || (!b_is_packed && p.offload(product))) return;
  const Address a = product.a.tensor.address;
  View b = product.b;
  // On the CPU, only packed weights stay half floats.
  if (!b_is_packed) b.tensor = converted(p, b.tensor, DataType::float32);
  const bool is_plain = p.graph().may_regroup && (!b_is_packed || view_small_panel(p, b));
  if (is_plain && emit_direct_product(p, batch, a, b, product.y))
    return emit_epilogue(p, product.epilogue, product.y);
  const StepEpilogue epilogue(product.epilogue);
  const kernels::Gemm gemm{.rows = batch.rows,
                           .columns = batch.columns,
                           .depth = batch.depth,
                           .a_stride = batch.row_stride,
                           .c_stride = batch.columns,
                           .clamp = epilogue.clamp};
  const PackedWeights panels(p, b_is_packed ? b.tensor : pack_view(p, b), gemm);
  const size_t b_size = packed_size(p, matrix_packing(product.b.shape));
  const Address y = product.y.address;
  p.step([=](const StepContext& context) {
    split_products(context, batch.batch.elements(), gemm, [&](size_t i, size_t thread) {
      const size_t at = i * gemm.rows * gemm.columns;
      run_gemm(context, gemm, context.at(a) + batch.a_offset(i),
               panels.from(context, batch.b_number(i) * b_size, thread), context.at(epilogue.bias),
               context.optional(epilogue.residual, at), context.at(y) + at, epilogue.activations);
    });
  });
}

Operand multiplied_by(Planning& p, kernels::portable::MultiplyKernel* kernel, const Operand& a,
                      const Operand& b) {
  const Batch batch(permuted(a), b.shape);
  const Operand y = p.scratch(a.type, batch.shape);
  emit_portable_product(p, kernel, batch, a.address, permuted(b), y);
  return y;
}

void plan_other_types(Planning& p) { p.set_output(0, multiplied(p, p.input(0), p.input(1))); }

void plan_matmul(Planning& p) {
  // Either factor may have had a Transpose before it.
  const auto factor = [&](size_t i, const char* order) {
    return permuted(p.input(i), order_in(p, order, p.input(i).rank()));
  };
  const View a = factor(0, "a_order");
  const View b = factor(1, "b_order");
  const Batch batch(a, b.shape);
  Epilogue epilogue(p, batch.shape, batch.columns);
  emit(p, {.a = a, .b = b, .epilogue = epilogue.in_kernel, .y = epilogue.product}, batch,
       p.is_packed(weights_input));
  p.set_output(0, epilogue.emit_rest());
}

constexpr Operator operators[] = {
    {.name = "MatMul",
     .engine = Engine::lite,
     .inputs = "a:T b:T",
     .outputs = "y:T",
     .types = types::numbers,
     .infer = infer_matmul,
     .plan = plan_matmul,
     .only_full = {.types = types::numbers & ~types::float32, .plan = plan_other_types},
     .primitive = Primitive::matmul,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::takes_transposes |
               Trait::takes_half_weights,
     .fused_form = "fourlane.MatMul",
     .quantized_form = "fourlane.IntegerMatMul",
     .pack = pack_matrices,
     .packed_inputs = {weights_input}},
    {.name = "fourlane.MatMul",
     .engine = Engine::lite,
     .inputs = "a:T b:T bias:T? residual:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "a_order:ints b_order:ints low:float high:float",
     .plan = plan_matmul,
     .primitive = Primitive::matmul,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::takes_transposes |
               Trait::takes_half_weights,
     .pack = pack_matrices,
     .packed_inputs = {weights_input}},
};

}  // namespace

kernels::Packing matrix_packing(const Shape& b) {
  if (b.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (b.rank() == 1) return {b[0], 1, 1, 1};
  return {b[b.rank() - 2], b.back(), b.back(), 1};
}

kernels::Packing matrix_packing(const View& b) {
  kernels::Packing packing = matrix_packing(b.shape);
  if (const size_t rank = b.shape.rank(); rank > 1) {
    packing.depth_stride = b.strides[rank - 2];
    packing.column_stride = b.strides[rank - 1];
  }
  return packing;
}

Batch::Batch(const View& a, const Shape& b) {
  const kernels::Packing packing = matrix_packing(b);
  const size_t rank = a.shape.rank();
  if (rank == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (a.shape.back() != packing.depth) {
    fail(ErrorCode::bad_shape, "the inner sizes must agree, but are {} and {}", a.shape.back(),
         packing.depth);
  }
  const Shape a_batch = batch_of(a.shape);
  const Shape b_batch = batch_of(b);
  shape = batch = broadcast(a_batch, b_batch);
  rows = rank > 1 ? a.shape[rank - 2] : 1;
  row_stride = rank > 1 ? a.strides[rank - 2] : 0;
  columns = packing.columns;
  depth = packing.depth;
  if (rank > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  byte_size(DataType::uint8, shape);
  a_strides = strides_for(a);
  b_strides = broadcast_strides(b_batch, batch);
  // With one B for all, the batch of a dense A is only more rows.
  if (b_batch.elements() == 1 && a.strides == strides_of(a.shape))
    rows *= std::exchange(batch, Shape()).elements();
}

Strides Batch::strides_for(const View& factor) const {
  const Shape own = batch_of(factor.shape);
  Strides strides{};
  for (size_t axis = 0; axis < own.rank(); ++axis) {
    if (own[axis] != 1) strides[batch.rank() - own.rank() + axis] = factor.strides[axis];
  }
  return strides;
}

size_t Batch::offset(size_t i, const Strides& strides) const {
  return offset_of(i, batch, strides);
}

int product_rank(int a, int b) {
  return a > 0 && b > 0 ? std::max(a, b) - (a == 1 || b == 1 ? 1 : 0) : unknown_rank;
}

Operand multiplied(Planning& p, const Operand& a, const Operand& b) {
  using kernels::portable::multiply_matrices;
  if (a.type == DataType::float32) return multiplied_floats(p, a, permuted(b));
  if (a.type == DataType::float64) return multiplied_by(p, multiply_matrices<double>, a, b);
  if (size_of(a.type) == sizeof(uint64_t))
    return multiplied_by(p, multiply_matrices<uint64_t>, a, b);
  if (size_of(a.type) == sizeof(uint32_t))
    return multiplied_by(p, multiply_matrices<uint32_t>, a, b);
  return converted(
      p, multiplied(p, converted(p, a, DataType::int32), converted(p, b, DataType::int32)), a.type);
}

Operand multiplied_floats(Planning& p, const Operand& a, const View& b) {
  const Batch batch(permuted(a), b.shape);
  const Operand y = p.scratch(a.type, batch.shape);
  emit(p, {.a = permuted(a), .b = b, .y = y}, batch, /*b_is_packed=*/false);
  return y;
}

Operand multiplied_int32(Planning& p, const Operand& a, const Operand& b) {
  return multiplied_by(p, kernels::portable::multiply_narrow<uint32_t>, a, b);
}

FOURLANE_FAMILY(matmul_operators, operators)

}  // namespace fourlane
