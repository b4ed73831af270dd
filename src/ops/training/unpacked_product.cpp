// A product by a large matrix that stays as it is stored, in either orientation: floats, or 4-bit
// values with the scales of their blocks. Each run packs one tile of it at a time, into scratch
// that stays in the cache.
#include <algorithm>

#include "kernels/portable/blocks.h"
#include "ops/linalg/direct_product.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

enum Input : uint8_t { scales_input = 4, zero_points_input };

constexpr size_t tile_depth = 384;
// A multiple of every panel's width.
constexpr size_t tile_columns = 128;
constexpr size_t tile_floats = tile_depth * tile_columns;
// So few rows need no packing at all.
constexpr size_t few_rows = 6;

struct UnpackedProduct {
  size_t rows;
  kernels::Packing layout;
  DataType type;
  // Each thread has room for a packed tile, and for a widened one.
  Address a, b, c, scratch;
  StepEpilogue epilogue;
  // Only for 4-bit values.
  size_t block_size;
  bool runs_along_rows;
  Address scales, zero_points;

  void pack_tile(const StepContext& context, kernels::Packing tile, size_t first,
                 float* panels) const {
    if (type == DataType::float32) return context.kernels.pack(tile, context.at(b) + first, panels);
    float* const widened = panels + tile_floats;
    const bool has_whole_rows = tile.column_stride == 1;
    size_t& stride = has_whole_rows ? tile.depth_stride : tile.column_stride;
    const size_t length = has_whole_rows ? tile.columns : tile.depth;
    const size_t lines = has_whole_rows ? tile.depth : tile.columns;
    if (is_half(type)) {
      for (size_t line = 0; line < lines; ++line) {
        context.kernels.widen(half_format(type), context.at<uint16_t>(b) + first + line * stride,
                              widened + line * length, length);
      }
    } else {
      const size_t width = context.kernels.panel_width;
      const bool packs = has_whole_rows && !runs_along_rows && width >= 4 && length % width == 0;
      kernels::portable::expand_stored(
          {stride, block_size, runs_along_rows, type == DataType::int4, context.at<uint8_t>(b),
           context.at(scales), context.at<uint8_t>(zero_points)},
          {first / stride, lines, first % stride, length, packs ? width : length},
          packs ? panels : widened);
      if (packs) return;
    }
    stride = length;
    context.kernels.pack(tile, widened, panels);
  }

  void multiply_strip(const StepContext& context, size_t column, float* panels) const {
    kernels::Packing tile = layout;
    tile.columns = std::min(tile_columns, layout.columns - column);
    float* const y = context.at(c) + column;
    for (size_t k = 0; k < layout.depth; k += tile_depth) {
      tile.depth = std::min(tile_depth, layout.depth - k);
      pack_tile(context, tile, k * layout.depth_stride + column * layout.column_stride, panels);
      const bool is_last = k + tile.depth == layout.depth;
      context.kernels.gemm({.rows = rows,
                            .columns = tile.columns,
                            .depth = tile.depth,
                            .a_stride = layout.depth,
                            .c_stride = layout.columns,
                            .clamp = is_last ? epilogue.clamp : kernels::Clamp(),
                            .panels_are_cached = true},
                           context.at(a) + k, panels,
                           k == 0 ? context.optional(epilogue.bias, column) : nullptr,
                           k == 0 ? context.optional(epilogue.residual, column) : y, y);
    }
    epilogue.activations.apply(context, y, rows, tile.columns, layout.columns);
  }

  void operator()(const StepContext& context) const {
    context.split((layout.columns + tile_columns - 1) / tile_columns,
                  uint64_t{rows + 2} * layout.depth * tile_columns / 8,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t strip = first; strip < last; ++strip)
                      multiply_strip(context, strip * tile_columns,
                                     context.at(scratch) + thread * 2 * tile_floats);
                  });
  }
};

void plan_product(Planning& p) {
  const Operand& a = p.input(0);
  View b = permuted(p.input(weights_input));
  if (p.attributes().integer("transposed") != 0) {
    std::swap(b.shape[0], b.shape[1]);
    std::swap(b.strides[0], b.strides[1]);
  }
  const Batch batch(permuted(a), b.shape);
  const bool may_be_direct =
      b.tensor.type == DataType::float32 && p.graph().may_regroup && batch.rows <= few_rows;
  Epilogue epilogue(p, batch.shape, batch.columns, true, /*may_add_in_place=*/!may_be_direct);
  const Operand& y = epilogue.product;
  if (may_be_direct && emit_direct_product(p, batch, a.address, b, y)) {
    emit_epilogue(p, epilogue.in_kernel, y);
  } else {
    p.step(UnpackedProduct{
        .rows = batch.rows,
        .layout = matrix_packing(b),
        .type = b.tensor.type,
        .a = a.address,
        .b = b.tensor.address,
        .c = y.address,
        .scratch = p.scratch(DataType::float32, {p.threads(), 2 * tile_floats}).address,
        .epilogue = StepEpilogue(epilogue.in_kernel),
        .block_size = static_cast<size_t>(p.attributes().integer("block_size")),
        .runs_along_rows = p.attributes().integer("axis") == 1,
        .scales = p.input(scales_input).address,
        .zero_points = p.input(zero_points_input).address});
  }
  p.set_output(0, epilogue.emit_rest());
}

// Its weights count as quantized, since a factor that was multiplied into them would make a copy.
constexpr Operator operators[] = {
    {.name = "fourlane.UnpackedMatMul",
     .inputs = "a:T b:any bias:T? residual:T? scales:any? zero_points:any?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "N:int! transposed:int axis:int block_size:int low:float high:float",
     .infer = same_rank,
     .plan = plan_product,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::takes_half_weights |
               Trait::quantized_weights},
};

}  // namespace

FOURLANE_FAMILY(unpacked_product_operators, operators)

}  // namespace fourlane
