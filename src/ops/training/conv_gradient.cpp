// The gradient of a convolution's weights. That of its input is in ops/conv/conv_transpose.cpp.
#include "ops/common/copy.h"
#include "ops/conv/taps.h"

namespace fourlane {
namespace {

enum Input : uint8_t { data, output_gradient, weights_shape };

// The size of the piece of the windows that is packed at a time. It stays in the cache.
constexpr size_t max_pixels = 384;
constexpr size_t max_columns = 96;

// The gradient as a matrix product. The left factor is dy, with a row for each filter. The right
// one holds the input's windows, with a row for each output pixel and a column for each weight of a
// filter. Threads take pieces of those columns, each within one group and one run of taps.
struct FilterProducts {
  Geometry geometry;
  // `filters` and `inputs` count the channels of one group.
  size_t batch, groups, filters, inputs;
  // The taps in a run, which lie side by side in the image: a row of the kernel, or else one tap.
  size_t joined_taps;
  // The image has its padding, and dy is channels-first.
  Address image, dy, out, scratch;

  size_t run_columns() const { return joined_taps * inputs; }
  size_t chunks() const { return (run_columns() + max_columns - 1) / max_columns; }
  size_t runs() const { return geometry.taps() / joined_taps; }

  void add_piece(const StepContext& context, size_t piece, float* panels) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t group = piece / chunks() / runs();
    const size_t tap = piece / chunks() % runs() * joined_taps;
    const size_t column = piece % chunks() * max_columns;
    const size_t columns = std::min(max_columns, run_columns() - column);
    const size_t pixel = groups * inputs;
    const size_t line = (x.pad_begin + x.input + x.pad_end) * pixel;
    const size_t plane = (y.pad_begin + y.input + y.pad_end) * line;
    const size_t pixels = z.output * y.output * x.output;
    const size_t width = std::min(x.output, max_pixels);
    const size_t row_length = geometry.taps() * inputs;
    float* const sums = context.at(out) + group * filters * row_length + tap * inputs + column;
    for (size_t i = 0; i < batch * z.output; ++i) {
      const size_t n = i / z.output;
      const float* const corner =
          context.at(image) +
          (n * (z.pad_begin + z.input + z.pad_end) + i % z.output * z.stride +
           tap / x.kernel / y.kernel * z.dilation) *
              plane +
          tap / x.kernel % y.kernel * y.dilation * line + tap % x.kernel * x.dilation * pixel +
          group * inputs + column;
      const float* const rows = context.at(dy) + (n * groups + group) * filters * pixels +
                                i % z.output * y.output * x.output;
      for (size_t at = 0; at < y.output * x.output;) {
        const size_t row = at / x.output;
        const size_t first = at % x.output;
        const kernels::Packing packing{.depth = std::min(width, x.output - first),
                                       .columns = columns,
                                       .depth_stride = x.stride * pixel,
                                       .column_stride = 1,
                                       .taps = std::min(max_pixels / width, y.output - row),
                                       .tap_stride = y.stride * line};
        context.kernels.pack(
            packing, corner + row * packing.tap_stride + first * packing.depth_stride, panels);
        const size_t depth = packing.taps * packing.depth;
        context.kernels.gemm({filters, columns, depth, pixels, row_length}, rows + at, panels,
                             nullptr, sums, sums);
        at += depth;
      }
    }
  }

  void operator()(const StepContext& context) const {
    const uint64_t pixels = uint64_t{batch} * geometry.axes[1].output * geometry.axes[2].output;
    context.split(groups * runs() * chunks(), pixels * filters,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t piece = first; piece < last; ++piece)
                      add_piece(context, piece,
                                context.at(scratch) + thread * max_pixels * max_columns);
                  });
  }
};

// The result is [taps, channels].
Operand depthwise_gradient(Planning& p, const Geometry& geometry, const Operand& x,
                           const Operand& dy) {
  const size_t channels = x.shape.back();
  const Operand sums = expanded(p, zero(x.type), {geometry.taps(), channels});
  const size_t lines = dy.shape.elements(0, dy.rank() - 2);
  const Address in = x.address;
  const Address given = dy.address;
  const Address out = sums.address;
  p.step([=](const StepContext& context) {
    context.split(geometry.taps(), uint64_t{lines} * geometry.axes[2].output * channels,
                  [&](size_t first, size_t last, size_t /*thread*/) {
                    for (size_t line = 0; line < lines; ++line) {
                      for (TapRun run{first}; run.tap < last; ++run.tap) {
                        if (!find_tap_run(geometry, line, run)) continue;
                        context.kernels.add_products(
                            {run.count, channels, channels, geometry.axes[2].stride * channels, 0},
                            context.at(given) + run.output_pixel * channels,
                            context.at(in) + run.input_pixel * channels,
                            context.at(out) + run.tap * channels);
                      }
                    }
                  });
  });
  return sums;
}

// The weights of a ConvTranspose have the gradient of a Conv's, with x and dy exchanged.
void plan_weight_gradient(Planning& p) {
  const Shape weights = shape_in(p, weights_shape);
  const size_t groups = group_count(p, weights);
  const Sliding sliding = p.variant<Sliding>();
  Operand x = channels_last_input(p, data);
  Operand dy = channels_last_input(p, output_gradient);
  Geometry geometry = read_geometry(p, x.shape, weights.part(2, weights.rank()), sliding);
  const bool fits = dy.shape == geometry.output_shape(x.shape[0], dy.shape.back());
  if (sliding == Sliding::transposed) {
    std::swap(x, dy);
    geometry = reversed(geometry);
  }
  if (!fits || x.shape.back() != uint64_t{weights[1]} * groups || dy.shape.back() != weights[0])
    fail(ErrorCode::bad_shape, "the images do not fit weights of {}", weights);
  const Shape shape = with_axis(without_axis(weights, 1), weights.rank() - 1, weights[1]);
  if (is_depthwise(weights, groups)) {
    return set_channels_last_output(
        p, transposed(p, depthwise_gradient(p, geometry, x, dy), {1, 0}).view(shape));
  }
  const Operand sums = expanded(p, zero(x.type), shape);
  if (dy.elements() > 0) {
    const kernels::WindowAxis& last = geometry.axes[2];
    const Address image = with_padding(p, geometry, x).address;
    const Address dy_channels_first = moved_axis(p, dy, dy.rank() - 1, 1).address;
    const Address scratch = p.scratch(x.type, {p.threads(), max_pixels, max_columns}).address;
    p.step(FilterProducts{.geometry = geometry,
                          .batch = x.shape[0],
                          .groups = groups,
                          .filters = weights[0] / groups,
                          .inputs = weights[1],
                          .joined_taps = groups == 1 && last.dilation == 1 ? last.kernel : 1,
                          .image = image,
                          .dy = dy_channels_first,
                          .out = sums.address,
                          .scratch = scratch});
  }
  set_channels_last_output(p, sums);
}

constexpr Operator weight_gradient(const char* name, Sliding sliding) {
  return {.name = name,
          .inputs = "x:T dy:T weights_shape:int64",
          .outputs = "gradient:T",
          .types = types::float32,
          .attributes = convolution_attributes,
          .infer = same_rank,
          .plan = plan_weight_gradient,
          .variant = variant_of(sliding),
          .layout = Layout::spatial,
          .image_inputs = 2};
}

constexpr Operator operators[] = {
    weight_gradient("fourlane.ConvWeightGrad", Sliding::forward),
    weight_gradient("fourlane.ConvTransposeWeightGrad", Sliding::transposed),
};

}  // namespace

FOURLANE_FAMILY(conv_gradient_operators, operators)

}  // namespace fourlane
