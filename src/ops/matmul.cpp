#include <algorithm>

#include "ops/product.h"
#include "ops/wide.h"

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
  inference.set_rank(product_rank(inference.input(0).rank, inference.input(1).rank));
}

// The matrices of a product, and the loops over its batch.
struct Batch {
  Shape shape;
  size_t rows, columns, depth;
  LoopNest nest;

  Batch(Planning& p, const Shape& a, const Shape& b) {
    const kernels::Packing packing = packing_of(b);
    if (a.rank() == 0) fail(ErrorCode::bad_shape, "a scalar is not a matrix");
    if (a.back() != packing.depth) {
      fail(ErrorCode::bad_shape, "the inner sizes must agree, but are {} and {}", a.back(),
           packing.depth);
    }
    const Shape a_batch = batch_of(a);
    const Shape b_batch = batch_of(b);
    Shape batch = shape = broadcast(a_batch, b_batch);
    rows = a.rank() > 1 ? a[a.rank() - 2] : 1;
    columns = packing.columns;
    depth = packing.depth;
    if (a.rank() > 1) shape.push_back(rows);
    if (b.rank() > 1) shape.push_back(columns);
    byte_size(DataType::uint8, shape);
    const Strides a_strides = broadcast_strides(a_batch, batch);
    const Strides b_strides = broadcast_strides(b_batch, batch);
    // With one B for all, the batch is only more rows.
    if (b_batch.elements() == 1) rows *= std::exchange(batch, Shape()).elements();
    nest = make_nest(p, batch, {a_strides, b_strides, strides_of(batch)});
  }

  // Calls product(offset of A, number of B, offset of C) for each product.
  template <class Product>
  void for_each(Product product) const {
    const Loop& last = nest.columns();
    for_each_row(nest, [&](const Offsets& at) {
      for (size_t i = 0; i < last.extent; ++i) {
        const auto matrix = [&](size_t k) { return at[k] + i * last.strides[k]; };
        product(matrix(0) * rows * depth, matrix(1), matrix(2) * rows * columns);
      }
    });
  }
};

void emit_float_product(Planning& p, const Batch& batch, Address a, const Operand& panels,
                        Address c, Address bias = {}, Address residual = {},
                        kernels::Clamp clamp = {}) {
  if (batch.shape.elements() == 0) return;
  const kernels::Gemm gemm{.rows = batch.rows,
                           .columns = batch.columns,
                           .depth = batch.depth,
                           .a_stride = batch.depth,
                           .c_stride = batch.columns,
                           .clamp = clamp};
  p.step(
      [=, b_size = packed_size(p, packing_of(panels.shape)), b = panels.address](const Memory& m) {
        batch.for_each([&](size_t a_at, size_t b_number, size_t c_at) {
          m.kernels.gemm(gemm, m.at(a) + a_at, m.at(b) + b_number * b_size, m.at(bias),
                         m.optional(residual, c_at), m.at(c) + c_at);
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
  p.step([=, type = y.type, c = y.address](const Memory& m) {
    batch.for_each([&](size_t a_at, size_t b_number, size_t c_at) {
      const auto multiply = [&]<class Number>(Number) {
        for (size_t row = 0; row < batch.rows; ++row) {
          multiply_row(batch, m.at<Number>(a) + a_at + row * batch.depth,
                       m.at<Number>(b) + b_number * batch.depth * batch.columns,
                       m.at<Number>(c) + c_at + row * batch.columns);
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
  const Batch batch(p, p.input(0).shape, p.input(1).shape);
  const Operand panels = p.packed_input(1);
  Epilogue epilogue(p, batch.shape, batch.columns);
  emit_float_product(p, batch, p.input(0).address, panels, epilogue.product.address, epilogue.bias,
                     epilogue.residual, epilogue.clamp);
  p.set_output(0, epilogue.finish());
}

constexpr Operator operators[] = {
    {"MatMul", "TT", "T", types::numbers, "", infer_matmul, plan_matmul, Layout::fixed, 0,
     pack_matrices, 0b10},
    {"fourlane.MatMul", "TTtt", "T", types::float32, "low:f high:f", nullptr, plan_matmul,
     Layout::fixed, 0, pack_matrices, 0b10},
};

}  // namespace

int product_rank(int a, int b) {
  return a > 0 && b > 0 ? std::max(a, b) - (a == 1 || b == 1 ? 1 : 0) : unknown_rank;
}

Operand multiplied(Planning& p, const Operand& a, const Operand& b) {
  if (size_of(a.type) < sizeof(int32_t)) {
    return converted(
        p, multiplied(p, converted(p, a, DataType::int32), converted(p, b, DataType::int32)),
        a.type);
  }
  const Batch batch(p, a.shape, b.shape);
  const Operand y = p.scratch(a.type, batch.shape);
  if (a.type == DataType::float32) {
    emit_float_product(p, batch, a.address, pack_matrices(p, b), y.address);
  } else {
    emit_plain_product(p, batch, a.address, b.address, y);
  }
  return y;
}

std::span<const Operator> matmul_operators() { return operators; }

}  // namespace fourlane
