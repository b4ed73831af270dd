#include <algorithm>

#include "ops/product.h"

namespace fourlane {
namespace {

// B is [batch..., depth, columns], or [depth] for a single column.
kernels::Packing packing_of(const Shape& b) {
  if (b.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (b.rank() == 1) return {b[0], 1, 1, 1};
  return {b[b.rank() - 2], b.back(), b.back(), 1};
}

Shape batch_of(const Shape& shape) { return shape.part(0, std::max<size_t>(shape.rank(), 2) - 2); }

Operand pack_matrices(Planning& p, const Operand& b) {
  const kernels::Packing packing = packing_of(b.shape);
  return packed(p, b, packing, batch_of(b.shape).elements(), packing.depth * packing.columns);
}

void infer_matmul(Inference& inference) {
  const int a = inference.input(0).rank;
  const int b = inference.input(1).rank;
  if (a > 0 && b > 0) inference.set_rank(std::max(a, b) - (a == 1 || b == 1 ? 1 : 0));
}

void plan_matmul(Planning& p) {
  const Operand& a = p.input(0);
  const Shape& b = p.input(1).shape;
  const kernels::Packing packing = packing_of(b);
  if (a.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
  if (a.shape.back() != packing.depth) {
    fail(ErrorCode::bad_shape, "the inner sizes must agree, but are {} and {}", a.shape.back(),
         packing.depth);
  }
  const Shape a_batch = batch_of(a.shape);
  const Shape b_batch = batch_of(b);
  Shape batch = broadcast(a_batch, b_batch);
  size_t rows = a.rank() > 1 ? a.shape[a.rank() - 2] : 1;
  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(packing.columns);

  const Address panels = p.packed_input(1).address;
  Epilogue epilogue(p, shape, packing.columns);
  const Strides a_strides = broadcast_strides(a_batch, batch);
  const Strides b_strides = broadcast_strides(b_batch, batch);
  // With one B for all, the batch is only more rows.
  if (b_batch.elements() == 1) rows *= std::exchange(batch, Shape()).elements();
  const LoopNest nest = make_nest(p, batch, {a_strides, b_strides, strides_of(batch)});

  const kernels::Gemm gemm{.rows = rows,
                           .columns = packing.columns,
                           .depth = packing.depth,
                           .a_stride = packing.depth,
                           .c_stride = packing.columns,
                           .clamp = epilogue.clamp};
  if (shape.elements() > 0) {
    p.step([=, b_size = packed_size(p, packing), a = a.address, bias = epilogue.bias,
            residual = epilogue.residual, c = epilogue.product.address](const Memory& m) {
      const Loop& last = nest.columns();
      for_each_row(nest, [&](const Offsets& at) {
        for (size_t i = 0; i < last.extent; ++i) {
          const auto matrix = [&](size_t k) { return at[k] + i * last.strides[k]; };
          const size_t c_at = matrix(2) * gemm.rows * gemm.columns;
          m.kernels.gemm(gemm, m.at(a) + matrix(0) * gemm.rows * gemm.depth,
                         m.at(panels) + matrix(1) * b_size, m.at(bias), m.optional(residual, c_at),
                         m.at(c) + c_at);
        }
      });
    });
  }
  p.set_output(0, epilogue.finish());
}

constexpr Operator operators[] = {
    {"MatMul", "TT", "T", types::float32, "", infer_matmul, plan_matmul, Layout::fixed, 0,
     pack_matrices, 0b10},
    {"fourlane.MatMul", "TTtt", "T", types::float32, "low:f high:f", nullptr, plan_matmul,
     Layout::fixed, 0, pack_matrices, 0b10},
};

}  // namespace

std::span<const Operator> matmul_operators() { return operators; }

}  // namespace fourlane
