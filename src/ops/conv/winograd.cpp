// Convolution by 3x3 filters at stride 1, by Winograd's method: see kernels.h.
#include <algorithm>

#include "ops/conv/window.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// The tiles are taken in chunks, whose transforms are held in scratch. Each chunk reads all the
// weights, so it must not be too small.
constexpr size_t min_chunk_tiles = 24;
constexpr size_t chunk_floats = 96 * 1024;

constexpr size_t max_points = 36;

// The size of a tile's transform. Each point of it has a matrix product of its own.
size_t points_of(size_t side) { return (side + 2) * (side + 2); }

size_t matrix_size(const Planning& p, const Shape& weights) {
  return packed_size(p, {weights[1], weights[0]});
}

template <size_t Side>
Operand pack_weights(Planning& p, const Operand& weights) {
  const size_t size = matrix_size(p, weights.shape);
  Operand panels = p.scratch(DataType::float32, {points_of(Side), size});
  panels.shape = weights.shape;
  const size_t outputs = weights.shape[0];
  const size_t inputs = weights.shape[1];
  const Address in = weights.address;
  const Address out = panels.address;
  p.step([=](const StepContext& context) {
    context.kernels.winograd_pack(Side, outputs, inputs, context.at(in), context.at(out), size);
  });
  return panels;
}

struct Winograd {
  size_t side, inputs, outputs, matrix_floats;
  kernels::WindowAxis y, x;
  size_t tile_rows, tile_columns, tiles, chunk_tiles;
  // From one point to the next, in the transformed input and in the products.
  size_t input_stride, output_stride;
  bool splits_chunks;
  kernels::Clamp clamp;
  Activations activations;
  Address image, zeros, panels, bias, residual, result, scratch;

  // Calls pixel(i, offset) for each pixel i of a square of `length` at a tile's corner. The offset
  // counts pixels through the batch, and is SIZE_MAX outside the image.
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

  void transform_input(const StepContext& context, size_t tile, float* points) const {
    const float* pixels[max_points];
    for_each_pixel(tile, side + 2, /*is_input=*/true, [&](size_t point, size_t at) {
      pixels[point] = at != SIZE_MAX ? context.at(image) + at * inputs : context.at(zeros);
    });
    context.kernels.winograd_input(side, inputs, pixels, points, input_stride);
  }

  void transform_output(const StepContext& context, size_t tile, const float* points) const {
    size_t offsets[max_points];
    for_each_pixel(tile, side, /*is_input=*/false, [&](size_t point, size_t at) {
      offsets[point] = at != SIZE_MAX ? at * outputs : at;
    });
    context.kernels.winograd_output(side, outputs, points, output_stride, context.at(bias),
                                    context.at(residual), clamp, offsets, context.at(result));
    for (size_t i = 0; i < side * side && !activations.empty(); ++i) {
      if (offsets[i] != SIZE_MAX)
        activations.apply(context, context.at(result) + offsets[i], outputs);
    }
  }

  void run_chunk(const StepContext& context, size_t first_tile, size_t count, size_t thread) const {
    const size_t points = points_of(side);
    float* const transformed =
        context.at(scratch) + thread * points * (input_stride + output_stride);
    float* const products = transformed + points * input_stride;
    context.split(count, uint64_t{2} * points * inputs,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t i = first; i < last; ++i)
                      transform_input(context, first_tile + i, transformed + i * inputs);
                  });
    const kernels::Gemm gemm{count, outputs, inputs, inputs, outputs};
    context.split(points, cost_of(gemm), [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i) {
        context.kernels.gemm(gemm, transformed + i * input_stride,
                             context.at(panels) + i * matrix_floats, nullptr, nullptr,
                             products + i * output_stride);
      }
    });
    context.split(count, uint64_t{2} * points * outputs,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t i = first; i < last; ++i)
                      transform_output(context, first_tile + i, products + i * outputs);
                  });
  }

  // Threads take whole chunks where there are enough, and else share each of them.
  void operator()(const StepContext& context) const {
    const uint64_t cost =
        splits_chunks ? cost_of({chunk_tiles, outputs, inputs}) * points_of(side) : 0;
    context.split((tiles + chunk_tiles - 1) / chunk_tiles, cost,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i)
                      run_chunk(context, i * chunk_tiles,
                                std::min(chunk_tiles, tiles - i * chunk_tiles), thread);
                  });
  }
};

// An odd number of cache lines, so that the points do not compete for one set of the cache.
size_t stride_for(size_t tiles, size_t channels) {
  constexpr size_t line_floats = 16;
  return ((byte_size(DataType::uint8, {tiles, channels}) + line_floats - 1) / line_floats | 1) *
         line_floats;
}

void plan_winograd(Planning& p) {
  const auto side = p.variant<size_t>();
  const Shape& weights = p.input(weights_input).shape;
  const Operand x = channels_last_input(p);
  const Geometry geometry = convolution_geometry(p, x.shape, weights);
  const Address panels = p.packed_input(weights_input).address;
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], weights[0]), weights[0]);
  if (epilogue.product.elements() > 0) {
    Winograd step{.side = side,
                  .inputs = weights[1],
                  .outputs = weights[0],
                  .matrix_floats = matrix_size(p, weights),
                  .y = geometry.axis(0),
                  .x = geometry.axis(1),
                  .clamp = epilogue.in_kernel.clamp,
                  .activations = Activations(epilogue.in_kernel.activations),
                  .image = x.address,
                  .panels = panels,
                  .bias = epilogue.in_kernel.bias.address,
                  .residual = epilogue.in_kernel.residual.address,
                  .result = epilogue.product.address};
    step.tile_rows = (step.y.output + side - 1) / side;
    step.tile_columns = (step.x.output + side - 1) / side;
    step.tiles = x.shape[0] * step.tile_rows * step.tile_columns;
    const size_t points = points_of(side);
    const size_t min_tiles = std::max(
        {min_chunk_tiles, chunk_floats / points / (step.inputs + step.outputs), step.inputs / 4});
    const size_t chunks = std::max<size_t>(1, step.tiles / min_tiles);
    step.chunk_tiles = ((step.tiles + chunks - 1) / chunks + 3) / 4 * 4;
    step.splits_chunks = chunks >= 4 * p.threads();
    step.input_stride = stride_for(step.chunk_tiles, step.inputs);
    step.output_stride = stride_for(step.chunk_tiles, step.outputs);
    step.scratch = p.scratch(x.type, {step.splits_chunks ? p.threads() : 1, points,
                                      step.input_stride + step.output_stride})
                       .address;
    auto* const zeros = p.table<float>(step.inputs);
    std::fill_n(zeros, step.inputs, 0.0f);
    step.zeros = Address::of(zeros);
    p.step(step);
  }
  set_channels_last_output(p, epilogue.emit_rest());
}

template <size_t Side>
constexpr Operator winograd(const char* name) {
  return {.name = name,
          .engine = Engine::lite,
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

FOURLANE_FAMILY(winograd_operators, operators)

}  // namespace fourlane
