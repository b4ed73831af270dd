// Transposed convolution. The weights are [inputs, outputs per group, kernel sizes...]. A product
// gives each input pixel's share for every tap, and the shares are added where they land.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/conv/conv.h"
#include "ops/conv/taps.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::WindowAxis;

// The variant of a row. The second gives the gradient of a Conv's input.
enum class Role : uint8_t { convolution, gradient };

// The shares of this many pixels are held at a time.
constexpr size_t run_length = 128;

// A group's columns are ordered [tap, output].
kernels::Packing packing_of(const Shape& weights, size_t groups) {
  const size_t columns = weights.elements(1, weights.rank());
  return {weights[0] / groups, columns, columns, 1};
}

Operand pack_weights(Planning& p, const Operand& weights) {
  const Shape& shape = weights.shape;
  const size_t groups = group_count(p, shape);
  if (is_depthwise(shape, groups)) return packed_depthwise(p, weights);
  const Operand by_tap =
      transposed(p, weights.view({shape[0], shape[1], shape.elements(2, shape.rank())}), {0, 2, 1});
  return packed(p, by_tap.view(shape), packing_of(shape, groups), groups,
                shape.elements() / groups);
}

// Where an input position lands through a tap. It may be outside the output.
int64_t landing(const WindowAxis& axis, size_t position, size_t tap) {
  return static_cast<int64_t>(uint64_t{position} * axis.stride + tap * axis.dilation -
                              axis.pad_begin);
}

bool is_inside(const WindowAxis& axis, int64_t position) {
  return position >= 0 && position < static_cast<int64_t>(axis.output);
}

struct Scatter {
  Geometry geometry;
  size_t group_outputs;
  size_t outputs;

  // Adds the shares of `count` pixels, from `first` in input line `line`, to one output image.
  void add(const kernels::KernelSet& kernels, const float* shares, size_t line, size_t first,
           size_t count, float* image) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t taps = z.kernel * y.kernel * x.kernel;
    for (size_t tap = 0; tap < taps; ++tap) {
      const int64_t to_z = landing(z, line / y.input, tap / (y.kernel * x.kernel));
      const int64_t to_y = landing(y, line % y.input, tap / x.kernel % y.kernel);
      const auto to_x = [&](size_t i) { return landing(x, first + i, tap % x.kernel); };
      size_t begin = 0;
      size_t end = count;
      while (begin < end && !is_inside(x, to_x(begin))) ++begin;
      while (begin < end && !is_inside(x, to_x(end - 1))) --end;
      if (begin == end || !is_inside(z, to_z) || !is_inside(y, to_y)) continue;
      const size_t pixel =
          (static_cast<size_t>(to_z) * y.output + static_cast<size_t>(to_y)) * x.output +
          static_cast<size_t>(to_x(begin));
      float* to = image + pixel * outputs;
      const size_t to_stride = x.stride * outputs;
      kernels.binary(kernels::Binary::add,
                     {end - begin, group_outputs, to_stride, taps * group_outputs, to_stride}, to,
                     shares + (begin * taps + tap) * group_outputs, to);
    }
  }
};

void emit_depthwise(Planning& p, const Geometry& geometry, const Operand& x, Address weights,
                    Address out) {
  p.step([=, windows = reversed(geometry), batch = x.shape[0], channels = x.shape.back(),
          in = x.address](const StepContext& context) {
    split_tap_runs(context, windows, batch, channels, [&](const TapRun& run) {
      context.kernels.add_products(
          {run.count, channels, channels, 0, windows.axes[2].stride * channels},
          context.at(in) + run.output_pixel * channels, context.at(weights) + run.tap * channels,
          context.at(out) + run.input_pixel * channels);
    });
  });
}

void plan_conv_transpose(Planning& p) {
  const Shape& weights = p.input(1).shape;
  const size_t groups = group_count(p, weights);
  const Operand x = channels_last_input(p);
  const Shape kernel = weights.part(2, weights.rank());
  const Geometry geometry =
      p.variant<Role>() == Role::convolution
          ? read_geometry(p, x.shape, kernel, Sliding::transposed)
          : reversed(forward_geometry(p, 4, kernel, Sliding::forward, x.shape, weights[0]));
  if (x.shape.back() != weights[0]) {
    fail(ErrorCode::bad_shape, "the weights need {} input channels, but there are {}", weights[0],
         x.shape.back());
  }
  const size_t outputs = checked_size(static_cast<int64_t>(uint64_t{weights[1]} * groups));
  const Address panels = p.packed_input(1).address;
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], outputs), outputs, false);
  const Operand& y = epilogue.product;
  emit_broadcast(p, p.input(2) ? p.input(2) : zero(y.type), y);
  if (is_depthwise(weights, groups)) {
    emit_depthwise(p, geometry, x, panels, y.address);
    return set_channels_last_output(p, epilogue.finish_unclamped());
  }

  const kernels::Packing packing = packing_of(weights, groups);
  const size_t width = geometry.axes[2].input;
  // Threads may take lines whose shares land apart.
  const auto is_apart = [](const WindowAxis& axis) {
    return (axis.kernel - 1) * axis.dilation < axis.stride;
  };
  const bool may_split = is_apart(geometry.axes[0]) && is_apart(geometry.axes[1]);
  const size_t share_count =
      byte_size(DataType::uint8, {std::min(width, run_length), packing.columns});
  const Address scratch = p.scratch(y.type, {p.threads(), share_count}).address;
  if (x.elements() > 0 && y.elements() > 0) {
    p.step([=, scatter = Scatter{geometry, weights[1], outputs}, batch = x.shape[0],
            lines = geometry.axes[0].input * geometry.axes[1].input, inputs = weights[0],
            image_size = y.shape.elements(1, y.rank()), group_size = packed_size(p, packing),
            in = x.address, out = y.address](const StepContext& context) {
      const uint64_t cost = may_split ? cost_of({width, packing.columns, inputs}) : 0;
      context.split(batch * lines, cost, [&](size_t first_line, size_t last_line, size_t thread) {
        float* const shares = context.at(scratch) + thread * share_count;
        for (size_t line = first_line; line < last_line; ++line) {
          for (size_t first = 0; first < width; first += run_length) {
            const size_t count = std::min(run_length, width - first);
            for (size_t group = 0; group < groups; ++group) {
              run_gemm(context, {count, packing.columns, packing.depth, inputs, packing.columns},
                       context.at(in) + (line * width + first) * inputs + group * packing.depth,
                       context.at(panels) + group * group_size, nullptr, nullptr, shares, {});
              scatter.add(
                  context.kernels, shares, line % lines, first, count,
                  context.at(out) + line / lines * image_size + group * scatter.group_outputs);
            }
          }
        }
      });
    });
  }
  set_channels_last_output(p, epilogue.finish_unclamped());
}

constexpr Operator operators[] = {
    {.name = "ConvTranspose",
     .inputs = "x:T weights:T bias:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = convolution_attributes,
     .infer = infer_convolution,
     .plan = plan_conv_transpose,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::transposed_weights,
     .layout = Layout::spatial,
     .fused_form = "fourlane.ConvTranspose",
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
    {.name = "fourlane.ConvInputGrad",
     .inputs = "dy:T weights:T bias:T? residual:T? x_shape:int64",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = convolution_attributes,
     .infer = infer_convolution,
     .plan = plan_conv_transpose,
     .variant = variant_of(Role::gradient),
     .traits = Trait::takes_activations,
     .layout = Layout::spatial,
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
    {.name = "fourlane.ConvTranspose",
     .inputs = "x:T weights:T bias:T? residual:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "auto_pad:string dilations:ints group:int kernel_shape:ints output_padding:ints "
                   "output_shape:ints pads:ints "
                   "strides:ints low:float high:float",
     .plan = plan_conv_transpose,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::transposed_weights,
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
};

}  // namespace

std::span<const Operator> conv_transpose_operators() { return operators; }

}  // namespace fourlane
