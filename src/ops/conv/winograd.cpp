// Convolution by 3x3 filters at stride 1, by Winograd's method: see kernels.h.
#include <algorithm>

#include "ops/conv/window.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// The transforms of a block of tiles are held at a time. Each block reads all the weights.
constexpr size_t least_block_tiles = 24;
constexpr size_t block_floats = 96 * 1024;

constexpr size_t most_places = 36;

size_t places_of(size_t side) { return (side + 2) * (side + 2); }

size_t matrix_size(const Planning& p, const Shape& weights) {
  return packed_size(p, {weights[1], weights[0]});
}

template <size_t Side>
Operand pack_weights(Planning& p, const Operand& weights) {
  const size_t size = matrix_size(p, weights.shape);
  Operand panels = p.scratch(DataType::float32, {places_of(Side), size});
  panels.shape = weights.shape;
  p.step([size, outputs = weights.shape[0], inputs = weights.shape[1], in = weights.address,
          out = panels.address](const StepContext& context) {
    context.kernels.winograd_pack(Side, outputs, inputs, context.at(in), context.at(out), size);
  });
  return panels;
}

struct Winograd {
  size_t side, inputs, outputs, matrix;
  kernels::WindowAxis y, x;
  size_t tile_rows, tile_columns, tiles, block_tiles;
  // Between the places of the two transforms.
  size_t input_stride, output_stride;
  bool splits_blocks;
  kernels::Clamp clamp;
  Activations activations;
  Address image, zeros, panels, bias, residual, result, scratch;

  // Calls pixel(place, offset in pixels or SIZE_MAX) over a square of `length` from a tile's
  // corner.
  template <class Pixel>
  void for_each_pixel(size_t tile, size_t length, bool is_input, Pixel pixel) const {
    const size_t height = is_input ? y.input : y.output;
    const size_t width = is_input ? x.input : x.output;
    const size_t top = tile / tile_columns % tile_rows * side - (is_input ? y.pad_begin : 0);
    const size_t left = tile % tile_columns * side - (is_input ? x.pad_begin : 0);
    const size_t first_row = tile / tile_columns / tile_rows * height;
    for (size_t i = 0; i < length; ++i) {
      for (size_t j = 0; j < length; ++j) {
        const bool is_inside = top + i < height && left + j < width;
        pixel(i * length + j, is_inside ? (first_row + top + i) * width + left + j : SIZE_MAX);
      }
    }
  }

  void transform_input(const StepContext& context, size_t tile, float* places) const {
    const float* pixels[most_places];
    for_each_pixel(tile, side + 2, true, [&](size_t place, size_t at) {
      pixels[place] = at != SIZE_MAX ? context.at(image) + at * inputs : context.at(zeros);
    });
    context.kernels.winograd_input(side, inputs, pixels, places, input_stride);
  }

  void transform_output(const StepContext& context, size_t tile, const float* places) const {
    size_t offsets[most_places];
    for_each_pixel(tile, side, false, [&](size_t place, size_t at) {
      offsets[place] = at != SIZE_MAX ? at * outputs : at;
    });
    context.kernels.winograd_output(side, outputs, places, output_stride, context.at(bias),
                                    context.at(residual), clamp, offsets, context.at(result));
    for (size_t i = 0; i < side * side && !activations.empty(); ++i) {
      if (offsets[i] != SIZE_MAX)
        activations.apply(context, context.at(result) + offsets[i], outputs);
    }
  }

  void run_block(const StepContext& context, size_t first_tile, size_t count, size_t thread) const {
    const size_t places = places_of(side);
    float* const transformed =
        context.at(scratch) + thread * places * (input_stride + output_stride);
    float* const products = transformed + places * input_stride;
    context.split(count, uint64_t{2} * places * inputs,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t i = first; i < last; ++i)
                      transform_input(context, first_tile + i, transformed + i * inputs);
                  });
    const kernels::Gemm gemm{count, outputs, inputs, inputs, outputs};
    context.split(places, cost_of(gemm), [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i) {
        context.kernels.gemm(gemm, transformed + i * input_stride, context.at(panels) + i * matrix,
                             nullptr, nullptr, products + i * output_stride);
      }
    });
    context.split(count, uint64_t{2} * places * outputs,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t i = first; i < last; ++i)
                      transform_output(context, first_tile + i, products + i * outputs);
                  });
  }

  // Threads take whole blocks where there are enough, and else share each of them.
  void operator()(const StepContext& context) const {
    const uint64_t cost =
        splits_blocks ? cost_of({block_tiles, outputs, inputs}) * places_of(side) : 0;
    context.split((tiles + block_tiles - 1) / block_tiles, cost,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i)
                      run_block(context, i * block_tiles,
                                std::min(block_tiles, tiles - i * block_tiles), thread);
                  });
  }
};

// An odd number of cache lines, so that the places do not compete for one set of the cache.
size_t stride_for(size_t tiles, size_t channels) {
  constexpr size_t line_floats = 16;
  return ((byte_size(DataType::uint8, {tiles, channels}) + line_floats - 1) / line_floats | 1) *
         line_floats;
}

void plan_winograd(Planning& p) {
  const auto side = p.variant<size_t>();
  const Shape& weights = p.input(1).shape;
  const Operand x = channels_last_input(p);
  const Geometry geometry = convolution_geometry(p, x.shape, weights);
  const Address panels = p.packed_input(1).address;
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], weights[0]), weights[0]);
  if (epilogue.product.elements() > 0) {
    Winograd step{.side = side,
                  .inputs = weights[1],
                  .outputs = weights[0],
                  .matrix = matrix_size(p, weights),
                  .y = geometry.axis(0),
                  .x = geometry.axis(1),
                  .clamp = epilogue.clamp,
                  .activations = epilogue.activations,
                  .image = x.address,
                  .panels = panels,
                  .bias = epilogue.bias,
                  .residual = epilogue.residual,
                  .result = epilogue.product.address};
    step.tile_rows = (step.y.output + side - 1) / side;
    step.tile_columns = (step.x.output + side - 1) / side;
    step.tiles = x.shape[0] * step.tile_rows * step.tile_columns;
    const size_t places = places_of(side);
    const size_t least = std::max(
        {least_block_tiles, block_floats / places / (step.inputs + step.outputs), step.inputs / 4});
    const size_t blocks = std::max<size_t>(1, step.tiles / least);
    step.block_tiles = ((step.tiles + blocks - 1) / blocks + 3) / 4 * 4;
    step.splits_blocks = blocks >= 4 * p.threads();
    step.input_stride = stride_for(step.block_tiles, step.inputs);
    step.output_stride = stride_for(step.block_tiles, step.outputs);
    step.scratch = p.scratch(x.type, {step.splits_blocks ? p.threads() : 1, places,
                                      step.input_stride + step.output_stride})
                       .address;
    auto* const zeros = p.table<float>(step.inputs);
    std::fill_n(zeros, step.inputs, 0.0f);
    step.zeros = Address::of(zeros);
    p.step(step);
  }
  set_channels_last_output(p, epilogue.finish());
}

template <size_t Side>
constexpr Operator winograd(const char* name) {
  return {.name = name,
          .inputs = "x:T weights:T bias:T? residual:T?",
          .outputs = "y:T",
          .types = types::float32,
          .attributes =
              "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints "
              "low:float high:float",
          .plan = plan_winograd,
          .variant = Side,
          .traits = Trait::takes_epilogue | Trait::takes_activations,
          .pack = pack_weights<Side>,
          .packed_inputs = {weights_input}};
}

constexpr Operator operators[] = {winograd<2>("fourlane.Winograd2"),
                                  winograd<4>("fourlane.Winograd4")};

}  // namespace

std::span<const Operator> winograd_operators() { return operators; }

}  // namespace fourlane
