// Transposed convolution. The weights are [inputs, outputs per group, kernel sizes...]. A matrix
// product gives what each input pixel contributes through each tap, and those contributions are
// then added into the output, as in col2im.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/conv/conv.h"
#include "ops/conv/planar_conv.h"
#include "ops/conv/taps.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

using kernels::WindowAxis;

enum Input : uint8_t { data, filters, bias, residual, x_shape };

// The variant of a row. The gradient of a Conv's input is a transposed convolution too, but takes
// its output shape from the input `x_shape`.
enum class Role : uint8_t { convolution, gradient };

// The contributions of this many pixels are held at a time.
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

// The output position that an input position reaches through a tap. It may be outside the output.
int64_t output_position(const WindowAxis& axis, size_t position, size_t tap) {
  return static_cast<int64_t>(uint64_t{position} * axis.stride + tap * axis.dilation -
                              axis.pad_begin);
}

bool is_inside(const WindowAxis& axis, int64_t position) {
  return position >= 0 && position < static_cast<int64_t>(axis.output);
}

struct TransposedConvolution {
  Geometry geometry;
  // The weights of one group, and the floats that they take once they are packed.
  kernels::Packing packing;
  size_t group_size;
  size_t batch, groups;
  // Counts of channels.
  size_t inputs, outputs, group_outputs;
  // The floats of one output image, and those of one thread's scratch.
  size_t image_size, scratch_size;
  // Threads may take input lines only if no two lines reach the same output.
  bool may_split;
  // `out` starts as the bias.
  Address in, panels, scratch, out;

  // Adds the contributions of `count` pixels, from `first` in input line `line`, to one output
  // image.
  void add(const kernels::KernelSet& kernels, const float* contributions, size_t line, size_t first,
           size_t count, float* image) const {
    const auto& [z, y, x] = geometry.axes;
    const size_t taps = z.kernel * y.kernel * x.kernel;
    for (size_t tap = 0; tap < taps; ++tap) {
      const int64_t to_z = output_position(z, line / y.input, tap / (y.kernel * x.kernel));
      const int64_t to_y = output_position(y, line % y.input, tap / x.kernel % y.kernel);
      const auto to_x = [&](size_t i) { return output_position(x, first + i, tap % x.kernel); };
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
                     contributions + (begin * taps + tap) * group_outputs, to);
    }
  }

  void operator()(const StepContext& context) const {
    const size_t lines = geometry.axes[0].input * geometry.axes[1].input;
    const size_t width = geometry.axes[2].input;
    const uint64_t cost = may_split ? cost_of({width, packing.columns, inputs}) : 0;
    context.split(batch * lines, cost, [&](size_t first_line, size_t last_line, size_t thread) {
      float* const contributions = context.at(scratch) + thread * scratch_size;
      for (size_t line = first_line; line < last_line; ++line) {
        for (size_t first = 0; first < width; first += run_length) {
          const size_t count = std::min(run_length, width - first);
          for (size_t group = 0; group < groups; ++group) {
            run_gemm(context, {count, packing.columns, packing.depth, inputs, packing.columns},
                     context.at(in) + (line * width + first) * inputs + group * packing.depth,
                     {context.at(panels) + group * group_size}, nullptr, nullptr, contributions,
                     {});
            add(context.kernels, contributions, line % lines, first, count,
                context.at(out) + line / lines * image_size + group * group_outputs);
          }
        }
      }
    });
  }
};

void emit_depthwise(Planning& p, const Geometry& geometry, const Operand& x, Address weights,
                    Address out) {
  // These are the windows of the Conv that goes the other way, so a run's output is our input.
  const Geometry windows = reversed(geometry);
  const size_t batch = x.shape[0];
  const size_t channels = x.shape.back();
  const Address in = x.address;
  p.step([=](const StepContext& context) {
    split_tap_runs(context, windows, batch, channels, [&](const TapRun& run) {
      context.kernels.add_products(
          {run.count, channels, channels, 0, windows.axes[2].stride * channels},
          context.at(in) + run.output_pixel * channels, context.at(weights) + run.tap * channels,
          context.at(out) + run.input_pixel * channels);
    });
  });
}

void plan_conv_transpose(Planning& p) {
  const Shape& weights = p.input(filters).shape;
  const size_t groups = group_count(p, weights);
  const Shape image = channels_last_shape(p);
  const Shape kernel = weights.part(2, weights.rank());
  const Geometry geometry =
      p.variant<Role>() == Role::convolution
          ? read_geometry(p, image, kernel, Sliding::transposed)
          : reversed(forward_geometry(p, x_shape, kernel, Sliding::forward, image, weights[0]));
  if (image.back() != weights[0]) {
    fail(ErrorCode::bad_shape, "the weights need {} input channels, but there are {}", weights[0],
         image.back());
  }
  const size_t outputs = checked_size(static_cast<int64_t>(uint64_t{weights[1]} * groups));
  const kernels::Packing packing = packing_of(weights, groups);
  if (p.variant<Role>() == Role::convolution &&
      plan_planar_convolution(p, geometry, Sliding::transposed, packing))
    return;
  const Operand x = channels_last_input(p, data);
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], outputs), outputs,
                    /*kernel_adds_residual=*/false);
  const Operand& y = epilogue.product;
  if (p.offload(descriptor::Convolution{.axes = geometry.axes,
                                        .groups = groups,
                                        .x = x,
                                        .weights = p.input(filters),
                                        .epilogue = epilogue.in_kernel,
                                        .y = y,
                                        .is_transposed = true}))
    return set_channels_last_output(p, epilogue.emit_rest());
  const Address panels = p.packed_input(filters).address;
  emit_broadcast(p, p.input(bias) ? p.input(bias) : zero(y.type), y);
  if (is_depthwise(weights, groups)) {
    emit_depthwise(p, geometry, x, panels, y.address);
    return set_channels_last_output(p, epilogue.emit_all_but_bias());
  }

  const size_t width = geometry.axes[2].input;
  const auto windows_are_apart = [](const WindowAxis& axis) {
    return (axis.kernel - 1) * axis.dilation < axis.stride;
  };
  const size_t scratch_size =
      byte_size(DataType::uint8, {std::min(width, run_length), packing.columns});
  const Address scratch = p.scratch(y.type, {p.threads(), scratch_size}).address;
  if (x.elements() > 0 && y.elements() > 0) {
    p.step(TransposedConvolution{
        .geometry = geometry,
        .packing = packing,
        .group_size = packed_size(p, packing),
        .batch = x.shape[0],
        .groups = groups,
        .inputs = weights[0],
        .outputs = outputs,
        .group_outputs = weights[1],
        .image_size = y.shape.elements(1, y.rank()),
        .scratch_size = scratch_size,
        .may_split = windows_are_apart(geometry.axes[0]) && windows_are_apart(geometry.axes[1]),
        .in = x.address,
        .panels = panels,
        .scratch = scratch,
        .out = y.address,
    });
  }
  set_channels_last_output(p, epilogue.emit_all_but_bias());
}

constexpr Operator operators[] = {
    {.name = "ConvTranspose",
     .engine = Engine::lite,
     .inputs = "x:T weights:T bias:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = convolution_attributes,
     .infer = infer_convolution,
     .plan = plan_conv_transpose,
     .primitive = Primitive::convolution,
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
     .engine = Engine::lite,
     .inputs = "x:T weights:T bias:T? residual:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "auto_pad:string dilations:ints group:int kernel_shape:ints output_padding:ints "
                   "output_shape:ints pads:ints strides:ints low:float high:float",
     .plan = plan_conv_transpose,
     .primitive = Primitive::convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::transposed_weights,
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
};

}  // namespace

FOURLANE_FAMILY(conv_transpose_operators, operators)

}  // namespace fourlane
