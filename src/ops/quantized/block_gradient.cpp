// dx = dy W^T, for a product by weights in blocks. It reads the very tensors that the product
// reads, and expands one tile of them at a time into the cache.
#include <algorithm>

#include "kernels/portable/blocks.h"
#include "ops/quantized/block_product.h"

namespace fourlane {
namespace {

// As those of fourlane.BlockMatMul, whose bias and residual are left out.
enum Input : uint8_t { gradient, weights, scales = 4, zero_points };

// A tile of W^T gives `tile_width` elements of each row of dx, from `tile_depth` of dy. The sums of
// the tiles are added up, so a deep sum has a far smaller error than one long chain would.
constexpr size_t tile_width = 64;
constexpr size_t tile_depth = 392;
constexpr size_t tile_floats = tile_width * tile_depth;
// The threads share dx out in multiples of this.
constexpr size_t least_width = tile_width / 2;

struct BlockGradient {
  kernels::BlockWeights layout;
  size_t rows;
  bool has_float_zero_points;
  Address dy, quantized, scales, zero_points, dx, scratch;

  // Computes the elements from `first` up to `last` of each row of dx.
  void multiply(const StepContext& context, size_t first, size_t last, size_t thread) const {
    kernels::BlockWeights blocks = layout;
    blocks.values = context.at<uint8_t>(quantized);
    blocks.scales = context.at(scales);
    if (has_float_zero_points) blocks.float_zero_points = context.at(zero_points);
    if (!has_float_zero_points) blocks.packed_zero_points = context.at<uint8_t>(zero_points);
    float* const panels = context.at(scratch) + thread * tile_floats;
    for (size_t n = 0; n < layout.columns; n += tile_depth) {
      const size_t depth = std::min(tile_depth, layout.columns - n);
      for (size_t k = first; k < last; k += tile_width) {
        const size_t width = std::min(tile_width, last - k);
        kernels::portable::expand_transposed(
            blocks, {n, depth, k, width, context.kernels.panel_width}, panels);
        float* const sums = context.at(dx) + k;
        context.kernels.gemm({.rows = rows,
                              .columns = width,
                              .depth = depth,
                              .a_stride = layout.columns,
                              .c_stride = layout.depth,
                              .panels_are_cached = true},
                             context.at(dy) + n, panels, nullptr, n > 0 ? sums : nullptr, sums);
      }
    }
  }

  void operator()(const StepContext& context) const {
    context.split((layout.depth + least_width - 1) / least_width,
                  uint64_t{least_width} * layout.columns * (rows + 4) / 8,
                  [&](size_t first, size_t last, size_t thread) {
                    multiply(context, first * least_width,
                             std::min(last * least_width, layout.depth), thread);
                  });
  }
};

void plan_gradient(Planning& p) {
  // The product has checked its attributes.
  const auto size = [&](const char* name) { return checked_size(p.attributes().integer(name, 4)); };
  const kernels::BlockWeights layout{size("K"), size("N"), size("bits"), size("block_size")};
  check_block_operands(p, layout);
  const Operand dx = p.output(0, block_product_shape(p, {layout.columns, layout.depth}));
  p.step(
      BlockGradient{.layout = layout,
                    .rows = dx.elements() / layout.depth,
                    .has_float_zero_points = p.input(zero_points).type == DataType::float32,
                    .dy = p.input(gradient).address,
                    .quantized = p.input(weights).address,
                    .scales = p.input(scales).address,
                    .zero_points = p.input(zero_points).address,
                    .dx = dx.address,
                    .scratch = p.scratch(DataType::float32, {p.threads(), tile_floats}).address});
}

constexpr Operator operators[] = {
    {.name = "fourlane.BlockMatMulGrad",
     .inputs = "dy:T weights:any unused:T? unused:T? scales:T zero_points:any?",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = "K:int! N:int! bits:int block_size:int!",
     .infer = same_rank,
     .plan = plan_gradient},
};

}  // namespace

FOURLANE_FAMILY(block_gradient_operators, operators)

}  // namespace fourlane
