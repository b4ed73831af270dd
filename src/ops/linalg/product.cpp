#include "ops/linalg/product.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace fourlane {
namespace {

// The widest register tile has four panels.
size_t column_unit(const kernels::KernelSet& kernels) { return 4 * kernels.panel_width; }

// Returns whether half_row_gemm can take the product. If so, the room for strips holds the rows of
// A, one after another and scaled for that kernel.
bool stage_half_rows(const kernels::Gemm& gemm, const float* a, const Panels& panels) {
  // It widens the weights again for each row.
  constexpr size_t few_rows = 5;
  if (panels.strips == nullptr || gemm.rows > std::min(few_rows, gemm.line_length) ||
      gemm.taps != 1)
    return false;
  const float scale = panels.format == kernels::Half::float16 ? kernels::float16_panel_scale : 1;
  float* to = panels.strips;
  for (size_t row = 0; row < gemm.rows; ++row) {
    for (const float value : std::span(a + row * gemm.a_stride, gemm.depth)) {
      const float scaled = value * scale;
      if (std::isinf(scaled)) return false;
      *to++ = scaled;
    }
  }
  return true;
}

}  // namespace

size_t packed_size(const Planning& p, const kernels::Packing& packing) {
  const size_t width = p.kernels().panel_width;
  const size_t panels = (packing.columns + width - 1) / width;
  return byte_size(DataType::uint8, {panels, width, packing.taps, packing.depth});
}

Operand packed(Planning& p, const Operand& weights, const kernels::Packing& packing, size_t count,
               size_t stride) {
  const size_t size = packed_size(p, packing);
  Operand panels = p.scratch(weights.type, {count, size});
  panels.shape = weights.shape;
  if (size == 0) return panels;
  const Address in = weights.address;
  const Address out = panels.address;
  const DataType type = weights.type;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i) {
      if (is_half(type)) {
        context.kernels.pack_halves(packing, half_format(type),
                                    context.at<uint16_t>(in) + i * stride,
                                    context.at<uint16_t>(out) + i * size);
      } else {
        context.kernels.pack(packing, context.at(in) + i * stride, context.at(out) + i * size);
      }
    }
  });
  return panels;
}

PackedWeights::PackedWeights(Planning& p, const Operand& panels, const kernels::Gemm& gemm)
    : type_(panels.type), panels_(panels.address) {
  if (!is_half(type_)) return;
  // A strip stays in the L2 cache, from its widening until all rows have passed it. A tall A does
  // not, and is read once for each strip, so it gets wider ones.
  const size_t strip_floats = gemm.rows > 256 ? 131072 : 32768;
  const size_t unit = column_unit(p.kernels());
  const size_t depth = gemm.taps * gemm.depth;
  strip_columns_ = unit * std::max<size_t>(strip_floats / unit / std::max<size_t>(depth, 1), 1);
  strips_ = p.scratch(DataType::float32, {p.threads(), strip_columns_, depth}).address;
  strip_size_ = strip_columns_ * depth;
}

Panels PackedWeights::from(const StepContext& context, size_t first, size_t thread) const {
  return {.data = context.at<std::byte>(panels_) + first * size_of(type_),
          .strips = context.optional(strips_, thread * strip_size_),
          .strip_columns = strip_columns_,
          .format = half_format(type_)};
}

Epilogue::Epilogue(Planning& p, const Shape& shape, size_t columns, bool kernel_adds_residual,
                   bool may_add_in_place)
    : p_(p) {
  const Operand& residual = p.input(residual_input);
  const bool adds_in_place = is_full_engine() && may_add_in_place && !p.node().on_device &&
                             residual && residual.shape == shape && p.may_overwrite(residual_input);
  product = adds_in_place ? residual : p.scratch(DataType::float32, shape);
  const Operand& bias = p.input(bias_input);
  if (bias && bias.shape != Shape{columns})
    fail(ErrorCode::bad_shape, "the bias must have shape [{}], but has {}", columns, bias.shape);
  in_kernel.bias = bias;
  const bool waits = residual && (!kernel_adds_residual || residual.shape != shape);
  descriptor::Epilogue& rest = waits ? afterwards_ : in_kernel;
  rest.residual = residual;
  rest.clamp = {p.attributes().real("low", rest.clamp.low),
                p.attributes().real("high", rest.clamp.high)};
  rest.activations = fused_activations(p);
}

void emit_epilogue(Planning& p, const descriptor::Epilogue& epilogue, const Operand& y) {
  // The product of two vectors has no axis for the bias.
  const Operand sums = y.rank() == 0 ? y.view({1}) : y;
  if (epilogue.bias) emit_binary(p, kernels::Binary::add, sums, epilogue.bias, sums);
  if (epilogue.residual) emit_binary(p, kernels::Binary::add, y, epilogue.residual, y);
  const auto [low, high] = epilogue.clamp;
  if (const kernels::Clamp none; low != none.low || high != none.high)
    emit_unary(p, kernels::Unary::clamp, y, y, low, high);
  if (epilogue.activations.empty() ||
      p.offload(descriptor::Elementwise{.x = y, .stages = epilogue.activations, .y = y}))
    return;
  const Activations activations(epilogue.activations);
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    context.split(count, 4, [&](size_t first, size_t last, size_t /*thread*/) {
      activations.apply(context, context.at(out) + first, last - first);
    });
  });
}

Operand Epilogue::emit_rest() {
  Operand y = product;
  if (const Operand residual = std::exchange(afterwards_.residual, {})) {
    const Shape shape = broadcast(product.shape, residual.shape);
    if (shape != product.shape) y = p_.scratch(y.type, shape);
    emit_binary(p_, kernels::Binary::add, product, residual, y);
  }
  emit_epilogue(p_, afterwards_, y);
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
              const Panels& panels, const float* bias, const float* residual, float* c,
              const Activations& activations) {
  // A multiple of the rows of every register tile.
  constexpr size_t row_unit = 12;
  // The activations follow after about this many rows, which are then still in the cache.
  constexpr size_t chunk_rows = 128;
  const size_t depth = gemm.taps * gemm.depth;
  const auto* const halves = static_cast<const uint16_t*>(panels.data);
  const bool widens_in_registers = stage_half_rows(gemm, a, panels);
  // The weights of these columns as float32.
  const auto weights_of = [&](size_t column, size_t columns, size_t thread) -> const float* {
    if (panels.strips == nullptr) return static_cast<const float*>(panels.data) + column * depth;
    const size_t width = context.kernels.panel_width;
    float* const strip = panels.strips + thread * panels.strip_columns * depth;
    context.kernels.widen_panels(panels.format, halves + column * depth, strip,
                                 (columns + width - 1) / width * width * depth);
    return strip;
  };
  const auto piece = [&](size_t first_row, size_t rows, size_t column, size_t columns,
                         size_t thread) {
    const float* const b = widens_in_registers ? nullptr : weights_of(column, columns, thread);
    const size_t chunks = activations.empty() ? 1 : rows / chunk_rows + 1;
    const size_t each = ((rows + chunks - 1) / chunks + row_unit - 1) / row_unit * row_unit;
    for (size_t row = 0; row < rows; row += each) {
      kernels::Gemm part = gemm;
      part.first_row = first_row + row;
      part.rows = std::min(each, rows - row);
      part.columns = columns;
      const size_t at = part.first_row * gemm.c_stride + column;
      const float* const its_bias = bias != nullptr ? bias + column : nullptr;
      const float* const its_residual = residual != nullptr ? residual + at : nullptr;
      if (widens_in_registers) {
        part.a_stride = depth;
        context.kernels.half_row_gemm(part, panels.format, panels.strips, halves + column * depth,
                                      its_bias, its_residual, c + at);
      } else {
        context.kernels.gemm(part, a, b, its_bias, its_residual, c + at);
      }
      activations.apply(context, c + at, part.rows, columns, gemm.c_stride);
    }
  };
  // Each thread reads all of the smaller factor, and its own share of the larger.
  const bool cuts_rows = gemm.rows >= gemm.columns;
  const size_t unit = cuts_rows ? row_unit : column_unit(context.kernels);
  const size_t length = cuts_rows ? gemm.rows : gemm.columns;
  const size_t units = (length + unit - 1) / unit;
  if (units == 0) return;
  const size_t strip =
      panels.strips != nullptr && !widens_in_registers ? panels.strip_columns : gemm.columns;
  context.split(units, cost_of(gemm) / units,
                [&](size_t first_unit, size_t last_unit, size_t thread) {
                  const size_t first = first_unit * unit;
                  const size_t last = std::min(last_unit * unit, length);
                  const size_t end = cuts_rows ? gemm.columns : last;
                  for (size_t column = cuts_rows ? 0 : first; column < end; column += strip) {
                    piece(cuts_rows ? first : 0, cuts_rows ? last - first : gemm.rows, column,
                          std::min(strip, end - column), thread);
                  }
                });
}

}  // namespace fourlane
