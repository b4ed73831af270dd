#include "ops/product.h"

#include "ops/elementwise.h"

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
  p.step([=, in = weights.address, out = panels.address](const Memory& m) {
    for (size_t i = 0; i < count; ++i) {
      m.kernels.pack(packing, m.at(in) + i * stride, m.at(out) + i * size);
    }
  });
  return panels;
}

Epilogue::Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual)
    : product(p.scratch(DataType::float32, shape)), bias(p.input(2).address), p_(p) {
  if (p.input(2) && p.input(2).shape != Shape{columns}) {
    fail(ErrorCode::bad_shape, "the bias must have shape [{}], but has {}", columns,
         p.input(2).shape);
  }
  clamp = {p.attributes().real("low", clamp.low), p.attributes().real("high", clamp.high)};
  const Operand& added = p.input(3);
  late_residual_ = added && (!kernel_adds_residual || added.shape != shape);
  if (late_residual_) {
    std::swap(clamp, late_clamp_);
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
  return y;
}

Operand Epilogue::finish_unclamped() {
  if (!late_residual_) late_clamp_ = clamp;
  return finish();
}

}  // namespace fourlane
