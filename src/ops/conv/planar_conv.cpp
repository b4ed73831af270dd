#include "ops/conv/planar_conv.h"

#include <cmath>

#include "ops/common/reduction.h"
#include "ops/conv/planar.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// The cycles that one group of a channels-last image takes as a matrix product.
float cycles_as_product(const Planning& p, const Geometry& geometry, Sliding sliding,
                        const kernels::Packing& packing) {
  const auto real = [](size_t count) { return static_cast<float>(count); };
  // A panel that is partly filled is multiplied whole, and stored slowly.
  float row = 0.14f * real(packed_size(p, packing)) + 0.5f * real(packing.columns) +
              (packing.columns % p.kernels().panel_width != 0 ? 25.0f : 0.0f);
  // A transposed convolution then adds the result of each tap into its place.
  row += real(geometry.taps()) * (sliding == Sliding::transposed ? 5.0f : 0.5f);
  return row * real((sliding == Sliding::transposed ? reversed(geometry) : geometry).windows());
}

// The node's packed weights, of which there are `count`, as float32.
Operand float_panels(Planning& p, size_t count) {
  const Operand& given = p.input(weights_input);
  if (!p.is_packed(weights_input))
    return p.node().op->pack(p, converted(p, given, DataType::float32));
  if (!is_half(given.type)) return given;
  const Operand panels = p.scratch(DataType::float32, {count});
  const kernels::Half format = half_format(given.type);
  const Address from = given.address;
  const Address to = panels.address;
  p.step([=](const StepContext& context) {
    context.kernels.widen_panels(format, context.at<uint16_t>(from), context.at(to), count);
  });
  return panels;
}

// For float32 weights, which take `packed_count` floats if they are packed.
bool has_finite_weights(Planning& p, size_t packed_count) {
  const Operand& weights = p.input(weights_input);
  const size_t count = p.is_packed(weights_input) ? packed_count : weights.elements();
  if (weights.is_known()) {
    const auto* const first = reinterpret_cast<const float*>(weights.known_data());
    return std::all_of(first, first + count, [](float weight) { return std::isfinite(weight); });
  }
  // A weight less itself is 0 or NaN, so one plan holds for all finite weights.
  const Operand list = weights.view({count});
  const Operand total = reduced(p, kernels::Reduction::sum,
                                combined(p, kernels::Binary::subtract, list, list), {1, count, 1});
  return *reinterpret_cast<const float*>(p.observe(total)) == 0;
}

}  // namespace

bool plan_planar_convolution(Planning& p, const Geometry& geometry, Sliding sliding,
                             const kernels::Packing& packing) {
  const Shape& weights = p.input(weights_input).shape;
  if (!may_be_planar(p) || geometry.windows() < least_planar_windows || weights.elements() == 0)
    return false;
  const bool is_transposed = sliding == Sliding::transposed;
  const size_t groups = group_count(p, weights);
  const size_t outputs = is_transposed ? weights[1] : weights[0] / groups;
  // Wider layers fill the panels of a product, and may gain by Winograd's method.
  constexpr size_t many_channels = 16;
  if (std::min(packing.depth, outputs) >= many_channels) return false;
  const PlanarWindows windows(p, geometry.axes, sliding, packing.depth, outputs);
  const bool has_panels = !is_depthwise(weights, groups);
  const float cycles = has_panels      ? cycles_as_product(p, geometry, sliding, packing)
                       : is_transposed ? 4 * cycles_across_channels(reversed(geometry), groups)
                                       : cycles_across_channels(geometry, groups);
  const size_t group_size = has_panels ? packed_size(p, packing) : 1;
  const size_t weight_count = has_panels ? groups * group_size : weights.elements();
  // A transposed convolution has no padding by definition, so its zeros must not turn into NaN.
  if (!windows.is_faster(p, groups, cycles) ||
      (is_transposed && !has_finite_weights(p, weight_count)))
    return false;

  const Operand x = planar_input(p);
  const size_t channels = groups * outputs;
  Epilogue epilogue(p, geometry.output_shape(x.shape[0], channels), channels,
                    /*kernel_adds_residual=*/false);
  const Operand y = epilogue.product.view(geometry.planar_output_shape(x.shape[0], channels));
  windows.emit(p, x, y,
               {.address = float_panels(p, weight_count).address,
                .group_size = group_size,
                .panel_width = has_panels ? p.kernels().panel_width : groups,
                .taps_are_columns = has_panels && is_transposed},
               groups, epilogue.in_kernel);
  epilogue.product = from_planar(p, y);
  p.set_output(0, epilogue.emit_rest());
  return true;
}

}  // namespace fourlane
