// The gradients of a convolution's weights, and of a pooling's input.
#include "ops/common/copy.h"
#include "ops/conv/taps.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// A piece of the windows that is packed at a time, and stays in the cache.
constexpr size_t most_pixels = 384;
constexpr size_t most_columns = 96;

// The product of dy, with a row for each filter, by the windows, with a row for each pixel. A piece
// is some columns of one group: neighbouring taps are one run of them, if nothing lies between.
struct FilterProducts {
  Geometry geometry;
  size_t batch, groups, filters, inputs;
  size_t joined;
  // The image has its padding, and dy is channels-first.
  Address image, dy, out, scratch;

  size_t run_columns() const { return joined * inputs; }
  size_t blocks() const { return (run_columns() + most_columns - 1) / most_columns; }
  size_t runs() const { return geometry.taps() / joined; }

  void add_piece(const StepContext& context, size_t piece, float* panels) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t group = piece / blocks() / runs();
    const size_t tap = piece / blocks() % runs() * joined;
    const size_t column = piece % blocks() * most_columns;
    const size_t columns = std::min(most_columns, run_columns() - column);
    const size_t pixel = groups * inputs;
    const size_t line = (x.pad_begin + x.input + x.pad_end) * pixel;
    const size_t plane = (y.pad_begin + y.input + y.pad_end) * line;
    const size_t pixels = z.output * y.output * x.output;
    const size_t width = std::min(x.output, most_pixels);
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
                                       .taps = std::min(most_pixels / width, y.output - row),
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
    context.split(groups * runs() * blocks(), pixels * filters,
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t piece = first; piece < last; ++piece)
                      add_piece(context, piece,
                                context.at(scratch) + thread * most_pixels * most_columns);
                  });
  }
};

// The result is [taps, channels].
Operand depthwise_filters(Planning& p, const Geometry& geometry, const Operand& x,
                          const Operand& dy) {
  const size_t channels = x.shape.back();
  const Operand sums = expanded(p, zero(x.type), {geometry.taps(), channels});
  p.step([=, lines = dy.shape.elements(0, dy.rank() - 2), in = x.address, given = dy.address,
          out = sums.address](const StepContext& context) {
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

// The inputs are the convolution's input, dy, and the shape of its weights. For a ConvTranspose,
// the first two change places.
void plan_filters(Planning& p) {
  const Shape weights = shape_in(p, 2);
  const size_t groups = group_count(p, weights);
  const Sliding sliding = p.variant<Sliding>();
  Operand x = channels_last_input(p, 0);
  Operand dy = channels_last_input(p, 1);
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
        p, transposed(p, depthwise_filters(p, geometry, x, dy), {1, 0}).view(shape));
  }
  const Operand sums = expanded(p, zero(x.type), shape);
  if (dy.elements() > 0) {
    const kernels::WindowAxis& last = geometry.axes[2];
    p.step(FilterProducts{geometry, x.shape[0], groups, weights[0] / groups, weights[1],
                          groups == 1 && last.dilation == 1 ? last.kernel : 1,
                          with_padding(p, geometry, x).address,
                          moved_axis(p, dy, dy.rank() - 1, 1).address, sums.address,
                          p.scratch(x.type, {p.threads(), most_pixels, most_columns}).address});
  }
  set_channels_last_output(p, sums);
}

// The inputs are dy, x and y. Of equal maxima, the first gets the gradient.
void plan_max_pool(Planning& p) {
  const Operand dy = channels_last_input(p, 0);
  const Operand x = channels_last_input(p, 1);
  const Operand y = channels_last_input(p, 2);
  const Geometry geometry = read_geometry(p, x.shape, kernel_shape_of(p));
  if (dy.shape != y.shape) fail(ErrorCode::bad_shape, "dy must have the shape of the result");
  const Operand dx = expanded(p, zero(x.type), x.shape);
  p.step([=, batch = x.shape[0], channels = x.shape.back(), in = x.address, peaks = y.address,
          left = expanded(p, dy, dy.shape).address, out = dx.address](const StepContext& context) {
    split_tap_runs(context, geometry, batch, channels, [&](const TapRun& run) {
      const size_t from = run.output_pixel * channels;
      const size_t to = run.input_pixel * channels;
      context.kernels.route_maxima(
          {run.count, channels, channels, 0, geometry.axes[2].stride * channels},
          context.at(in) + to, context.at(peaks) + from, context.at(left) + from,
          context.at(out) + to);
    });
  });
  set_channels_last_output(p, dx);
}

// Divides dy by the number of taps that each window averages along one axis.
Operand shared_along(Planning& p, const Operand& dy, const kernels::WindowAxis& axis, size_t i) {
  const bool counts_padding = p.attributes().integer("count_include_pad") != 0;
  auto* const counts = p.table<float>(axis.output);
  for (size_t window = 0; window < axis.output; ++window)
    counts[window] = static_cast<float>(averaged_taps(axis, window, counts_padding));
  return combined(p, kernels::Binary::divide, dy,
                  along_axis({dy.type, {axis.output}, Address::of(counts)}, i + 1, dy.rank()));
}

// The inputs are dy and the shape of x.
void plan_average_pool(Planning& p) {
  Operand dy = channels_last_input(p);
  const size_t channels = dy.shape.back();
  const Geometry geometry =
      forward_geometry(p, 1, kernel_shape_of(p), Sliding::forward, dy.shape, channels);
  for (size_t i = 0; i < geometry.rank && p.attributes().integer("sums") == 0; ++i)
    dy = shared_along(p, dy, geometry.axis(i), i);
  const Operand dx =
      expanded(p, zero(dy.type), reversed(geometry).output_shape(dy.shape[0], channels));
  p.step([=, batch = dy.shape[0], in = dy.address, out = dx.address](const StepContext& context) {
    const size_t stride = geometry.axes[2].stride * channels;
    split_tap_runs(context, geometry, batch, channels, [&](const TapRun& run) {
      float* const to = context.at(out) + run.input_pixel * channels;
      context.kernels.binary(kernels::Binary::add, {run.count, channels, stride, channels, stride},
                             to, context.at(in) + run.output_pixel * channels, to);
    });
  });
  set_channels_last_output(p, dx);
}

constexpr Operator on_images(uint8_t count, const char* name, Signature inputs,
                             const char* attributes, void (*plan)(Planning&),
                             Sliding sliding = Sliding::forward) {
  return {.name = name,
          .inputs = inputs,
          .outputs = "gradient:T",
          .types = types::float32,
          .attributes = attributes,
          .infer = same_rank,
          .plan = plan,
          .variant = variant_of(sliding),
          .layout = Layout::spatial,
          .image_inputs = count};
}

constexpr const char* pool_attributes =
    "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints kernel_shape:ints! "
    "pads:ints "
    "storage_order:int strides:ints sums:int";

constexpr Operator operators[] = {
    on_images(2, "fourlane.ConvWeightGrad", "x:T dy:T weights_shape:int64", convolution_attributes,
              plan_filters),
    on_images(2, "fourlane.ConvTransposeWeightGrad", "x:T dy:T weights_shape:int64",
              convolution_attributes, plan_filters, Sliding::transposed),
    on_images(3, "fourlane.MaxPoolGrad", "dy:T x:T y:T", pool_attributes, plan_max_pool),
    on_images(1, "fourlane.AveragePoolGrad", "dy:T x_shape:int64", pool_attributes,
              plan_average_pool),
};

}  // namespace

std::span<const Operator> window_gradient_operators() { return operators; }

}  // namespace fourlane
