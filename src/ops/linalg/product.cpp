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
  const Address in = weights.address;
  const Address out = panels.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      context.kernels.pack(packing, context.at(in) + i * stride, context.at(out) + i * size);
    }
  });
  return panels;
}

Epilogue::Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual)
    : product(p.scratch(DataType::float32, shape)), p_(p) {
  const Operand& bias = p.input(bias_input);
  if (bias && bias.shape != Shape{columns})
    fail(ErrorCode::bad_shape, "the bias must have shape [{}], but has {}", columns, bias.shape);
  in_kernel.bias = bias;
  const Operand& residual = p.input(residual_input);
  const bool waits = residual && (!kernel_adds_residual || residual.shape != shape);
  descriptor::Epilogue& rest = waits ? afterwards_ : in_kernel;
  rest.residual = residual;
  rest.clamp = {p.attributes().real("low", rest.clamp.low),
                p.attributes().real("high", rest.clamp.high)};
  rest.activations = fused_activations(p);
}

Operand Epilogue::emit_rest() {
  Operand y = product;
  if (afterwards_.residual) {
    const Shape shape = broadcast(product.shape, afterwards_.residual.shape);
    if (shape != product.shape) y = p_.scratch(y.type, shape);
    emit_binary(p_, kernels::Binary::add, product, afterwards_.residual, y);
  }
  const auto [low, high] = afterwards_.clamp;
  if (const kernels::Clamp none; low != none.low || high != none.high)
    emit_unary(p_, kernels::Unary::clamp, y, y, low, high);
  if (afterwards_.activations.empty() ||
      p_.offload(descriptor::Elementwise{.x = y, .stages = afterwards_.activations, .y = y}))
    return y;
  const Activations activations(afterwards_.activations);
  const size_t count = y.elements();
  const Address out = y.address;
  p_.step([=](const StepContext& context) {
    context.split(count, 4, [&](size_t first, size_t last, size_t /*thread*/) {
      activations.apply(context, context.at(out) + first, last - first);
    });
  });
  return y;
}

Operand Epilogue::emit_all_but_bias() {
  if (!afterwards_.residual) {
    afterwards_.clamp = in_kernel.clamp;
    afterwards_.activations = in_kernel.activations;
  }
  return emit_rest();
}

void run_gemm(const StepContext& context, const kernels::Gemm& gemm, const float* a,
              const float* panels, const float* bias, const float* residual, float* c,
              const Activations& activations) {
  // A multiple of the rows of every register tile.
  constexpr size_t row_unit = 12;
  // The activations follow after about this many rows, which are then still in the cache.
  constexpr size_t chunk_rows = 128;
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
        const size_t chunks = activations.empty() ? 1 : rows / chunk_rows + 1;
        const size_t each = ((rows + chunks - 1) / chunks + row_unit - 1) / row_unit * row_unit;
        for (size_t row = 0; row < rows; row += each) {
          piece(row + (cuts_rows ? first : 0), std::min(each, rows - row), cuts_rows ? 0 : first,
                cuts_rows ? gemm.columns : count);
        }
      });
}

}  // namespace fourlane
