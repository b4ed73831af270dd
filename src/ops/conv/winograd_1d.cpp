// Convolution along one axis at stride 1, by Winograd's method. A long filter is cut into pieces of
// 3 to 5 taps, which lie side by side along the depth of each point's product. The filters are
// transformed in each run. So the model takes no more memory, and a short input can stay direct.
#include "ops/conv/winograd_1d.h"

#include <algorithm>

#include "kernels/portable/winograd_1d.h"
#include "ops/common/copy.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

namespace portable = kernels::portable;
using portable::winograd_points;

size_t divided_up(size_t size, size_t unit) { return (size + unit - 1) / unit; }

// An odd number of cache lines, so that the points do not compete for one set of the cache.
size_t spread(size_t floats) { return (divided_up(floats, 16) | 1) * 16; }

// The outputs of a tile lie a dilation apart. So that many tiles interleave, and make up a block of
// neighbouring outputs. Blocks are numbered through the batch.
struct Winograd1d {
  kernels::WindowAxis axis;
  size_t inputs, outputs;
  size_t piece_taps, pieces, tile_size;
  size_t blocks_in_line, blocks, chunk_blocks;
  // From one point to the next, in the transformed filters, the transformed input and the products.
  size_t filter_stride, input_stride, output_stride;
  StepEpilogue epilogue;
  Address x, zeros, panels, y, filters, scratch;

  // The point at infinity takes each piece's last tap, which a short last piece lacks.
  size_t pieces_at(size_t point) const {
    return point == portable::point_at_infinity ? axis.kernel / piece_taps : pieces;
  }

  size_t block_start(size_t block) const {
    return block % blocks_in_line * tile_size * axis.dilation;
  }

  void transform_panel(const StepContext& context, size_t panel) const {
    const size_t length = inputs * context.kernels.panel_width;
    const size_t whole = pieces_at(portable::point_at_infinity);
    float* const last_taps = context.at(filters) + portable::point_at_infinity * filter_stride;
    for (size_t piece = 0; piece < pieces; ++piece) {
      const size_t first = piece * piece_taps;
      const float* const taps = context.at(panels) + (panel * axis.kernel + first) * length;
      portable::transform_taps(taps, std::min(piece_taps, axis.kernel - first), length,
                               context.at(filters) + (panel * pieces + piece) * length,
                               filter_stride);
      if (piece < whole)
        std::copy_n(taps + (piece_taps - 1) * length, length,
                    last_taps + (panel * whole + piece) * length);
    }
  }

  void transform_input(const StepContext& context, size_t block, float* points) const {
    const float* const line = context.at(x) + block / blocks_in_line * axis.input * inputs;
    const float* const padding = context.at(zeros);
    const size_t start = block_start(block) - axis.pad_begin;
    for (size_t tile = 0; tile < axis.dilation; ++tile) {
      for (size_t piece = 0; piece < pieces; ++piece, points += inputs) {
        const float* pixels[winograd_points];
        // A position before the input wraps around, and so lies past it.
        size_t position = start + tile + piece * piece_taps * axis.dilation;
        for (const float*& pixel : pixels) {
          pixel = position < axis.input ? line + position * inputs : padding;
          position += axis.dilation;
        }
        portable::transform_pixels(pixels, inputs, points, input_stride);
      }
    }
  }

  void transform_output(const StepContext& context, size_t block, const float* points) const {
    const size_t start = block_start(block);
    const size_t rows = std::min(tile_size * axis.dilation, axis.output - start);
    const size_t first = (block / blocks_in_line * axis.output + start) * outputs;
    for (size_t tile = 0; tile < std::min(axis.dilation, rows); ++tile) {
      const size_t at = first + tile * outputs;
      portable::transform_products({tile_size, divided_up(rows - tile, axis.dilation),
                                    axis.dilation * outputs, epilogue.clamp},
                                   points + tile * outputs, output_stride, outputs,
                                   context.optional(epilogue.residual, at), context.at(y) + at);
    }
    epilogue.activations.apply(context, context.at(y) + first, rows * outputs);
  }

  void run_chunk(const StepContext& context, size_t first_block, size_t thread) const {
    const size_t count = std::min(chunk_blocks, blocks - first_block);
    const size_t depth = pieces * inputs;
    float* const transformed =
        context.at(scratch) + thread * winograd_points * (input_stride + output_stride);
    float* const products = transformed + winograd_points * input_stride;
    for (size_t i = 0; i < count; ++i)
      transform_input(context, first_block + i, transformed + i * axis.dilation * depth);
    for (size_t point = 0; point < winograd_points; ++point) {
      context.kernels.gemm(
          {count * axis.dilation, outputs, pieces_at(point) * inputs, depth, outputs},
          transformed + point * input_stride, context.at(filters) + point * filter_stride,
          point == portable::point_at_one ? context.at(epilogue.bias) : nullptr, nullptr,
          products + point * output_stride);
    }
    for (size_t i = 0; i < count; ++i)
      transform_output(context, first_block + i, products + i * axis.dilation * outputs);
  }

  void operator()(const StepContext& context) const {
    const size_t width = context.kernels.panel_width;
    context.split(divided_up(outputs, width), uint64_t{axis.kernel} * inputs * width,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t i = first; i < last; ++i) transform_panel(context, i);
                  });
    context.split(divided_up(blocks, chunk_blocks), uint64_t{input_stride} * outputs,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i)
                      run_chunk(context, i * chunk_blocks, thread);
                  });
  }
};

}  // namespace

bool emit_winograd_1d(Planning& p, const descriptor::Convolution& conv, const Operand& panels) {
  // Transforming the filters takes about as long as the products of this many tiles.
  constexpr size_t filter_cost = 12;
  // These two bound the scratch.
  constexpr size_t most_weights = size_t{1} << 22;
  constexpr size_t most_dilation = 512;
  const kernels::WindowAxis& axis = conv.axes[2];
  if (p.attributes().integer("winograd") == 0 || panels.type != DataType::float32 ||
      panels.elements() > most_weights || axis.stride != 1 || axis.dilation > most_dilation)
    return false;
  const size_t taps = axis.kernel;
  // These make the fewest products for each output.
  const size_t piece_taps = taps == 3 || taps == 6                 ? 3
                            : taps == 5 || taps == 9 || taps == 10 ? 5
                                                                   : 4;
  const size_t pieces = divided_up(taps, piece_taps);
  const size_t tile_size = winograd_points + 1 - piece_taps;
  const size_t batch = conv.x.shape[0];
  const size_t blocks_in_line = divided_up(axis.output, tile_size * axis.dilation);
  const size_t blocks = batch * blocks_in_line;
  const uint64_t products =
      (uint64_t{blocks} * axis.dilation + filter_cost) * pieces * winograd_points;
  if (4 * products > uint64_t{3} * batch * axis.output * taps) return false;

  const size_t outputs = panels.shape[0];
  const size_t inputs = panels.shape[1];
  const size_t depth = pieces * inputs;
  // A chunk's transforms stay in the cache, unless that leaves too few tiles to pay for reading the
  // filters. Each thread gets a chunk.
  constexpr size_t chunk_floats = 8192;
  constexpr size_t least_tiles = 48;
  const size_t tiles = std::max(least_tiles, chunk_floats / (depth + outputs));
  const size_t chunks = std::max(p.threads(), blocks / divided_up(tiles, axis.dilation));
  size_t chunk_blocks = divided_up(blocks, chunks);
  // The product takes six rows at a time.
  if (chunk_blocks > 6) chunk_blocks = divided_up(chunk_blocks, 6) * 6;
  const auto stride_for = [&](size_t channels) {
    return spread(byte_size(DataType::uint8, {chunk_blocks, axis.dilation, channels}));
  };
  const size_t filter_stride = packed_size(p, {depth, outputs});
  const size_t input_stride = stride_for(depth);
  const size_t output_stride = stride_for(outputs);
  const Address zeros = expanded(p, zero(panels.type), {inputs}).address;
  const Address filters = p.scratch(panels.type, {winograd_points, filter_stride}).address;
  const Address scratch =
      p.scratch(panels.type, {p.threads(), winograd_points, input_stride + output_stride}).address;
  p.step(Winograd1d{.axis = axis,
                    .inputs = inputs,
                    .outputs = outputs,
                    .piece_taps = piece_taps,
                    .pieces = pieces,
                    .tile_size = tile_size,
                    .blocks_in_line = blocks_in_line,
                    .blocks = blocks,
                    .chunk_blocks = chunk_blocks,
                    .filter_stride = filter_stride,
                    .input_stride = input_stride,
                    .output_stride = output_stride,
                    .epilogue = StepEpilogue(conv.epilogue),
                    .x = conv.x.address,
                    .zeros = zeros,
                    .panels = panels.address,
                    .y = conv.y.address,
                    .filters = filters,
                    .scratch = scratch});
  return true;
}

}  // namespace fourlane
