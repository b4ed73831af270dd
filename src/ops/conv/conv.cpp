// Convolution. The weights are [outputs, inputs per group, kernel sizes...].
#include "ops/conv/conv.h"

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/conv/planar_conv.h"
#include "ops/conv/winograd_1d.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// The variant of a row. The second gives the gradient of a ConvTranspose's input.
enum class Role : uint8_t { convolution, gradient };
// Only the gradient has this input.
constexpr size_t x_shape_input = 4;

Operand pack_weights(Planning& p, const Operand& weights) {
  const size_t groups = group_count(p, weights.shape);
  if (is_depthwise(weights.shape, groups)) return packed_depthwise(p, weights);
  return packed(p, weights, filter_packing(weights.shape, groups), groups,
                weights.elements() / groups);
}

void emit_depthwise(Planning& p, const descriptor::Convolution& conv, Address weights) {
  const kernels::Window window{conv.axes[1], conv.axes[2], conv.x.shape.back()};
  const StepEpilogue epilogue(conv.epilogue);
  const size_t batch = conv.x.shape[0];
  const Address x = conv.x.address;
  const Address y = conv.y.address;
  p.step([=](const StepContext& context) {
    const size_t line = window.x.output * window.channels;
    split_rows(context, batch, window, [&](size_t n, const kernels::Window& part) {
      float* const image = context.at(y) + n * window.y.output * line;
      context.kernels.depthwise(
          part, context.at(x) + n * window.y.input * window.x.input * window.channels,
          context.at(weights), context.at(epilogue.bias), epilogue.clamp, image);
      epilogue.activations.apply(context, image + part.first_row * line,
                                 (part.last_row - part.first_row) * line);
    });
  });
}

void emit_as_product(Planning& p, const descriptor::Convolution& conv, const Operand& weights) {
  const Geometry geometry{conv.x.rank() - 2, conv.axes};
  const Operand image = with_padding(p, geometry, conv.x);
  const StepEpilogue epilogue(conv.epilogue);
  WindowProducts products(p, geometry, image.shape, conv.weights.shape);
  products.gemm.clamp = epilogue.clamp;
  const PackedWeights panels(p, weights, products.gemm);
  const size_t group_size = packed_size(p, filter_packing(conv.weights.shape, conv.groups));
  const Address x = image.address;
  const Address y = conv.y.address;
  p.step([=](const StepContext& context) {
    split_products(context, products.count, products.gemm, [&](size_t i, size_t thread) {
      const size_t group = products.group(i);
      const size_t at = products.c_offset(i);
      run_gemm(context, products.gemm, context.at(x) + products.a_offset(i),
               panels.from(context, group * group_size, thread),
               context.optional(epilogue.bias, group * products.gemm.columns),
               context.optional(epilogue.residual, at), context.at(y) + at, epilogue.activations);
    });
  });
}

void emit(Planning& p, const descriptor::Convolution& conv) {
  if (conv.y.elements() == 0 || (!p.is_packed(weights_input) && p.offload(conv))) return;
  // Only packed weights stay half floats.
  const Operand weights = p.is_packed(weights_input)
                              ? conv.weights
                              : pack_weights(p, converted(p, conv.weights, DataType::float32));
  if (is_depthwise(conv.weights.shape, conv.groups))
    return emit_depthwise(p, conv, weights.address);
  if (!emit_winograd_1d(p, conv, weights)) emit_as_product(p, conv, weights);
}

void plan_float64(Planning& p) {
  const Shape& weights = p.input(weights_input).shape;
  group_count(p, weights);
  const Operand y =
      plain_convolution(p, channels_last_input(p), p.input(weights_input), multiplied);
  check_input_shape(p, bias_input, "the bias", {weights[0]});
  if (p.input(bias_input)) emit_binary(p, kernels::Binary::add, y, p.input(bias_input), y);
  set_channels_last_output(p, y);
}

void plan_conv(Planning& p) {
  const Shape& weights = p.input(weights_input).shape;
  const size_t groups = group_count(p, weights);
  const Shape image = channels_last_shape(p);
  const Geometry geometry =
      p.variant<Role>() == Role::convolution
          ? with_narrow_padding(convolution_geometry(p, image, weights))
          : reversed(forward_geometry(p, x_shape_input, weights.part(2, weights.rank()),
                                      Sliding::transposed, image, weights[1] * groups));
  if (plan_planar_convolution(p, geometry, Sliding::forward, filter_packing(weights, groups)))
    return;
  const Operand x = channels_last_input(p);
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], weights[0]), weights[0],
                    /*kernel_adds_residual=*/!is_depthwise(weights, groups));
  emit(p, {.axes = geometry.axes,
           .groups = groups,
           .x = x,
           .weights = p.input(weights_input),
           .epilogue = epilogue.in_kernel,
           .y = epilogue.product});
  set_channels_last_output(p, epilogue.emit_rest());
}

constexpr Operator operators[] = {
    {.name = "Conv",
     .engine = Engine::lite,
     .inputs = "x:T weights:T bias:T?",
     .outputs = "y:T",
     .types = types::reals,
     .attributes =
         "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints",
     .infer = infer_convolution,
     .plan = plan_conv,
     .only_full = {.types = only(DataType::float64), .plan = plan_float64},
     .primitive = Primitive::convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::direct_convolution |
               Trait::takes_half_weights,
     .layout = Layout::spatial,
     .fused_form = "fourlane.Conv",
     .quantized_form = "fourlane.IntegerConv",
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
    {.name = "fourlane.Conv",
     .engine = Engine::lite,
     .inputs = "x:T weights:T bias:T? residual:T?",
     .outputs = "y:T",
     .types = types::float32,
     .attributes = "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints "
                   "strides:ints low:float high:float",
     .plan = plan_conv,
     .primitive = Primitive::convolution,
     .traits = Trait::takes_epilogue | Trait::takes_activations | Trait::direct_convolution |
               Trait::takes_half_weights,
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
    {.name = "fourlane.ConvTransposeInputGrad",
     .inputs = "dy:T weights:T bias:T? residual:T? x_shape:int64",
     .outputs = "dx:T",
     .types = types::float32,
     .attributes = convolution_attributes,
     .infer = infer_convolution,
     .plan = plan_conv,
     .variant = variant_of(Role::gradient),
     .primitive = Primitive::convolution,
     .traits = Trait::takes_activations,
     .layout = Layout::spatial,
     .pack = pack_weights,
     .packed_inputs = {weights_input}},
};

}  // namespace

kernels::Packing filter_packing(const Shape& weights, size_t groups) {
  const size_t taps = weights.elements(2, weights.rank());
  return {.depth = weights[1],
          .columns = weights[0] / groups,
          .depth_stride = taps,
          .column_stride = weights[1] * taps,
          .taps = taps,
          .tap_stride = 1};
}

Operand packed_depthwise(Planning& p, const Operand& weights) {
  const Shape& shape = weights.shape;
  return transposed(p, weights.view({shape[0], shape.elements(1, shape.rank())}), {1, 0})
      .view(shape);
}

WindowProducts::WindowProducts(Planning& p, const Geometry& geometry, const Shape& image,
                               const Shape& weights)
    : groups(group_count(p, weights)), group_depth(weights[1]) {
  const auto& [z, y, x] = geometry.axes;
  const auto padded_size = [](const kernels::WindowAxis& axis) {
    return axis.pad_begin + axis.input + axis.pad_end;
  };
  const size_t pixel = image.back();
  const size_t line = padded_size(x) * pixel;
  const size_t plane = padded_size(y) * line;
  const kernels::Packing packing = filter_packing(weights, groups);

  // The taps of one line of the window are one run, if nothing lies between them.
  const size_t joined = groups == 1 && x.dilation == 1 ? x.kernel : 1;
  const size_t taps = packing.taps / joined;
  auto* offsets = p.table<size_t>(taps);
  for (size_t i = 0; i < taps; ++i) {
    const size_t tap = i * joined;
    offsets[i] = tap / (y.kernel * x.kernel) * z.dilation * plane +
                 tap / x.kernel % y.kernel * y.dilation * line +
                 tap % x.kernel * x.dilation * pixel;
  }

  gemm = {.rows = y.output * x.output,
          .columns = packing.columns,
          .depth = packing.depth * joined,
          .a_stride = x.stride * pixel,
          .c_stride = packing.columns * groups,
          .line_length = x.output,
          .line_stride = y.stride * line,
          .taps = taps,
          .tap_offsets = offsets};
  size_t batch = image[0];
  // Where the lines run on evenly from one image into the next, the batch is one product.
  if (padded_size(z) == 1 && y.output * gemm.line_stride == plane) {
    gemm.rows *= std::exchange(batch, 1);
  }

  planes = z.output;
  plane_step = z.stride * plane;
  image_size = padded_size(z) * plane;
  count = batch * planes * groups;
}

FOURLANE_FAMILY(conv_operators, operators)

}  // namespace fourlane
