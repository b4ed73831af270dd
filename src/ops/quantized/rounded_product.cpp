// Products by weights in blocks at Precision::fast. The other factor is rounded to 8 bits, so that
// the processor's dot products of bytes apply.
#include <algorithm>

#include "ops/linalg/product.h"
#include "ops/quantized/block_product.h"

namespace fourlane {
namespace {

kernels::BlockPanels panels_of(const Planning& p, const kernels::BlockWeights& layout) {
  return {.depth = layout.depth,
          .columns = layout.columns,
          .bits = layout.bits,
          .block_size = layout.block_size,
          .has_zero_points = p.attributes().integer("has_zero_points") != 0,
          .dot = p.kernels().byte_dot()};
}

size_t checked_bytes(uint64_t bytes) { return checked_size(static_cast<int64_t>(bytes)); }

// Its inputs lie where they do in fourlane.BlockMatMul.
void plan_pack(Planning& p) {
  const kernels::BlockWeights layout = block_layout_of(p.attributes());
  check_block_operands(p, layout);
  const kernels::BlockPanels panels = panels_of(p, layout);
  const size_t width = kernels::BlockPanels::columns_in_panel(p.kernels().panel_width);
  const Address values = p.input(1).address;
  const Address scales = p.input(4).address;
  const Address zero_points = p.input(5).address;
  const Address packed = p.output(0, {(layout.columns + width - 1) / width * width,
                                      checked_bytes(panels.column_bytes())})
                             .address;
  p.step([=](const StepContext& context) {
    kernels::BlockWeights given = layout;
    given.values = context.at<uint8_t>(values);
    given.scales = context.at(scales);
    given.packed_zero_points = context.at<uint8_t>(zero_points);
    full_only(context.kernels).pack_blocks(panels, given, context.at<std::byte>(packed));
  });
}

struct RoundedProduct {
  kernels::BlockPanels layout;
  size_t rows;
  Address a, panels, rounded, scratch, c;
  StepEpilogue epilogue;
  // The scratch of one thread.
  size_t scratch_bytes;

  // The columns that are taken together: whole panels, on any target.
  static constexpr size_t strip = 32;

  void round(const StepContext& context) const {
    constexpr size_t tile = kernels::rounded_tile_rows;
    context.split((rows + tile - 1) / tile, layout.depth * tile,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    const size_t row = first * tile;
                    full_only(context.kernels)
                        .round_rows(layout, std::min(last * tile, rows) - row,
                                    context.at(a) + row * layout.depth,
                                    context.at<std::byte>(rounded) + row * layout.row_bytes());
                  });
  }

  void multiply(const StepContext& context, size_t column, size_t count, size_t thread) const {
    full_only(context.kernels)
        .rounded_gemm(
            layout,
            {.rows = rows, .columns = count, .c_stride = layout.columns, .clamp = epilogue.clamp},
            context.at<std::byte>(rounded),
            context.at<std::byte>(panels) + column * layout.column_bytes(),
            context.at<std::byte>(scratch) + thread * scratch_bytes,
            context.optional(epilogue.bias, column), context.optional(epilogue.residual, column),
            context.at(c) + column);
    epilogue.activations.apply(context, context.at(c) + column, rows, count, layout.columns);
  }

  void operator()(const StepContext& context) const {
    if (rows == 0) return;
    round(context);
    context.split((layout.columns + strip - 1) / strip,
                  uint64_t{strip} * layout.depth * (rows + 1) / 16,
                  [&](size_t first, size_t last, size_t thread) {
                    const size_t end = std::min(last * strip, layout.columns);
                    // The activations find this many results still in the cache.
                    const size_t each = (512 / rows + 1) * strip;
                    for (size_t column = first * strip; column < end; column += each)
                      multiply(context, column, std::min(each, end - column), thread);
                  });
  }
};

void plan_product(Planning& p) {
  const kernels::BlockWeights sizes = block_layout_of(p.attributes());
  const kernels::BlockPanels layout = panels_of(p, sizes);
  Epilogue epilogue(p, block_product_shape(p, sizes), layout.columns);
  const size_t rows = p.input(0).elements() / layout.depth;
  const size_t scratch_bytes = checked_bytes(layout.scratch_bytes(p.kernels().panel_width));
  const Operand rounded = p.scratch(DataType::uint8, {rows, checked_bytes(layout.row_bytes())});
  const Operand scratch = p.scratch(DataType::uint8, {p.threads(), scratch_bytes});
  p.step(RoundedProduct{.layout = layout,
                        .rows = rows,
                        .a = p.input(0).address,
                        .panels = p.input(weights_input).address,
                        .rounded = rounded.address,
                        .scratch = scratch.address,
                        .c = epilogue.product.address,
                        .epilogue = StepEpilogue(epilogue.in_kernel),
                        .scratch_bytes = scratch_bytes});
  p.set_output(0, epilogue.emit_rest());
}

constexpr Operator operators[] = {
    {.name = "fourlane.PackBlocks",
     .inputs = "x:T? weights:any bias:T? residual:T? scales:T zero_points:any?",
     .outputs = "panels:inferred",
     .types = types::float32,
     .attributes = "K:int! N:int! bits:int block_size:int! has_zero_points:int!",
     .infer = [](Inference& inference) { inference.set_type(DataType::uint8); },
     .plan = plan_pack},
    {.name = "fourlane.RoundedMatMul",
     .inputs = "x:T panels:any bias:T? residual:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes =
         "K:int! N:int! bits:int block_size:int! has_zero_points:int! high:float low:float",
     .infer = same_rank,
     .plan = plan_product,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::quantized_weights},
};

}  // namespace

FOURLANE_FAMILY(rounded_product_operators, operators)

}  // namespace fourlane
