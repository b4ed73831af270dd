#include "ops/linalg/matmul.h"

#include <algorithm>

#include "ops/common/wide.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

Shape batch_of(const Shape& shape) { return shape.part(0, std::max<size_t>(shape.rank(), 2) - 2); }

// The offset of matrix `i` among those of `batch`.
size_t offset_of(size_t i, const Shape& batch, const Strides& strides) {
  size_t offset = 0;
  for (size_t axis = batch.rank(); axis-- > 0; i /= batch[axis])
    offset += i % batch[axis] * strides[axis];
  return offset;
}

Operand pack_view(Planning& p, const View& b) {
  kernels::Packing packing = matrix_packing(b.shape);
  if (const size_t rank = b.shape.rank(); rank > 1) {
    packing.depth_stride = b.strides[rank - 2];
    packing.column_stride = b.strides[rank - 1];
  }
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

// `batch` is that of the two factors.
void emit(Planning& p, const descriptor::MatMul& product, const Batch& batch, bool b_is_packed) {
  if (product.y.elements() == 0 || (!b_is_packed && p.offload(product))) return;
  const StepEpilogue epilogue(product.epilogue);
  const kernels::Gemm gemm{.rows = batch.rows,
                           .columns = batch.columns,
                           .depth = batch.depth,
                           .a_stride = batch.row_stride,
                           .c_stride = batch.columns,
                           .clamp = epilogue.clamp};
  const Address a = product.a.tensor.address;
  View b = product.b;
  // On the CPU, only packed weights stay half floats.
  if (!b_is_packed) b.tensor = converted(p, b.tensor, DataType::float32);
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

// Integers of either sign wrap alike, so unsigned ones serve for both.
template <class Number>
[[gnu::noinline]] void multiply_row(const Batch& batch, const Number* a, const Number* b,
                                    Number* c) {
  const size_t columns = batch.columns;
  std::fill_n(c, columns, 0);
  for (size_t k = 0; k < batch.depth; ++k) {
    const Number factor = a[k];
    for (size_t i = 0; i < columns; ++i) c[i] += factor * b[k * columns + i];
  }
}

void emit_plain_product(Planning& p, const Batch& batch, Address a, Address b, const Operand& y) {
  if (batch.shape.elements() == 0) return;
  const DataType type = y.type;
  const Address c = y.address;
  p.step([=](const StepContext& context) {
    const uint64_t cost = uint64_t{batch.depth} * batch.columns;
    context.split(
        batch.batch.elements() * batch.rows, cost,
        [&](size_t first, size_t last, size_t /*thread*/) {
          const auto multiply = [&]<class Number>(Number) {
            for (size_t row = first; row < last; ++row) {
              const size_t i = row / batch.rows;
              multiply_row(
                  batch, context.at<Number>(a) + batch.a_offset(i) + row % batch.rows * batch.depth,
                  context.at<Number>(b) + batch.b_number(i) * batch.depth * batch.columns,
                  context.at<Number>(c) + row * batch.columns);
            }
          };
          if (type == DataType::float64) return multiply(double{});
          if (size_of(type) == sizeof(uint64_t)) return multiply(uint64_t{});
          multiply(uint32_t{});
        });
  });
}

void plan_matmul(Planning& p) {
  if (p.input(0).type != DataType::float32)
    return p.set_output(0, multiplied(p, p.input(0), p.input(1)));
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
  for (size_t axis = 0; axis < a_batch.rank(); ++axis) {
    if (a_batch[axis] != 1) a_strides[batch.rank() - a_batch.rank() + axis] = a.strides[axis];
  }
  b_strides = broadcast_strides(b_batch, batch);
  // With one B for all, the batch of a dense A is only more rows.
  if (b_batch.elements() == 1 && a.strides == strides_of(a.shape))
    rows *= std::exchange(batch, Shape()).elements();
}

size_t Batch::a_offset(size_t i) const { return offset_of(i, batch, a_strides); }
size_t Batch::b_number(size_t i) const { return offset_of(i, batch, b_strides); }

int product_rank(int a, int b) {
  return a > 0 && b > 0 ? std::max(a, b) - (a == 1 || b == 1 ? 1 : 0) : unknown_rank;
}

Operand multiplied(Planning& p, const Operand& a, const Operand& b) {
  if (size_of(a.type) < sizeof(int32_t)) {
    return converted(
        p, multiplied(p, converted(p, a, DataType::int32), converted(p, b, DataType::int32)),
        a.type);
  }
  const Batch batch(permuted(a), b.shape);
  const Operand y = p.scratch(a.type, batch.shape);
  if (a.type == DataType::float32) {
    emit(p, {.a = permuted(a), .b = permuted(b), .y = y}, batch, /*b_is_packed=*/false);
  } else {
    emit_plain_product(p, batch, a.address, b.address, y);
  }
  return y;
}

FOURLANE_FAMILY(matmul_operators, operators)

}  // namespace fourlane
