#include "ops/linalg/product.h"

#include <algorithm>

namespace fourlane {

size_t packed_size(const Planning& p, const kernels::Packing& packing) {
  const size_t width = p.kernels().panel_width;
  const size_t panels = (packing.columns + width - 1) / width;
  return byte_size(DataType::uint8, {panels, width, packing.taps, packing.depth});
}

Operand packed(Planning& p, const Operand& weights, const kernels::Packing& packing, size_t count,
               size_t stride) {
  const size_t size = packed_size(p, packing);
  Operand panels = p.scratch(DataType::float32, {count, size});
  panels.shape = weights.shape;
  if (size == 0) return panels;
  p.step([=, in = weights.address, out = panels.address](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      context.kernels.pack(packing, context.at(in) + i * stride, context.at(out) + i * size);
    }
  });
  return panels;
}

Epilogue::Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual)
    : product(p.scratch(DataType::float32, shape)),
      bias(p.input(2).address),
      activations(p),
      p_(p) {
  if (p.input(2) && p.input(2).shape != Shape{columns}) {
    fail(ErrorCode::bad_shape, "the bias must have shape [{}], but has {}", columns,
         p.input(2).shape);
  }
  clamp = {p.attributes().real("low", clamp.low), p.attributes().real("high", clamp.high)};
  const Operand& added = p.input(3);
  late_residual_ = added && (!kernel_adds_residual || added.shape != shape);
  if (late_residual_) {
    std::swap(clamp, late_clamp_);
    std::swap(activations, late_activations_);
  } else {
    residual = added.address;
  }
}

Operand Epilogue::finish() {
  Operand y = product;
  if (late_residual_) {
    const Shape shape = broadcast(product.shape, p_.input(3).shape);
    if (shape != product.shape) y = p_.scratch(y.type, shape);
    emit_binary(p_, kernels::Binary::add, product, p_.input(3), y);
  }
  if (const kernels::Clamp none; late_clamp_.low != none.low || late_clamp_.high != none.high) {
    emit_unary(p_, kernels::Unary::clamp, y, y, late_clamp_.low, late_clamp_.high);
  }
  if (late_activations_.empty()) return y;
  p_.step([late = late_activations_, count = y.elements(),
           out = y.address](const StepContext& context) {
    context.split(count, 4, [&](size_t first, size_t last, size_t /*thread*/) {
      late.apply(context, context.at(out) + first, last - first);
    });
  });
  return y;
}

Operand Epilogue::finish_unclamped() {
  if (!late_residual_) {
    late_clamp_ = clamp;
    late_activations_ = activations;
  }
  return finish();
}

void run_gemm(const StepContext& context, const kernels::Gemm& gemm, const float* a,
              const float* panels, const float* bias, const float* residual, float* c,
              const Activations& activations) {
  // Whole tiles of every kind, and whole blocks of the kernel's.
  constexpr size_t row_unit = 12;
  constexpr size_t block_rows = 128;
  const size_t column_unit = 4 * context.kernels.panel_width;
  const auto piece = [&](size_t row, size_t rows, size_t column, size_t columns) {
    kernels::Gemm part = gemm;
    part.first_row = row;
    part.rows = rows;
    part.columns = columns;
    const size_t at = row * gemm.c_stride + column;
    context.kernels.gemm(part, a, panels + column * gemm.taps * gemm.depth,
                         bias != nullptr ? bias + column : nullptr,
                         residual != nullptr ? residual + at : nullptr, c + at);
    activations.apply(context, c + at, rows, columns, gemm.c_stride);
  };
  // Each thread reads all of the smaller factor, and its own share of the larger.
  const bool cuts_rows = gemm.rows >= gemm.columns;
  const size_t unit = cuts_rows ? row_unit : column_unit;
  const size_t length = cuts_rows ? gemm.rows : gemm.columns;
  const size_t units = (length + unit - 1) / unit;
  if (units == 0) return;
  context.split(
      units, cost_of(gemm) / units, [&](size_t first_unit, size_t last_unit, size_t /*thread*/) {
        const size_t first = first_unit * unit;
        const size_t count = std::min(last_unit * unit, length) - first;
        const size_t rows = cuts_rows ? count : gemm.rows;
        const size_t blocks = activations.empty() ? 1 : rows / block_rows + 1;
        const size_t each = ((rows + blocks - 1) / blocks + row_unit - 1) / row_unit * row_unit;
        for (size_t row = 0; row < rows; row += each) {
          piece(row + (cuts_rows ? first : 0), std::min(each, rows - row), cuts_rows ? 0 : first,
                cuts_rows ? gemm.columns : count);
        }
      });
}

}  // namespace fourlane
