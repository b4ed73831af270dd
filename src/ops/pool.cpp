#include <algorithm>

#include "ops/wide.h"
#include "ops/window.h"

namespace fourlane {
namespace {

using kernels::Pooling;

void infer_pool(Inference& inference) {
  if (inference.node().output(1) != no_value) fail(ErrorCode::unsupported, "the Indices output");
  const size_t spatial_rank = inference.attributes().integers("kernel_shape").size();
  infer_window(inference, static_cast<int>(std::min(spatial_rank, max_rank)) + 2);
}

Operand pooled(Planning& p, Pooling pooling, const Operand& x, size_t images,
               const kernels::Window& window) {
  const Operand y = p.scratch(x.type, {images, window.y.output, window.x.output, window.channels});
  p.step([=, in = x.address, out = y.address](const Memory& m) {
    for (size_t n = 0; n < images; ++n) {
      m.kernels.pool(window, pooling,
                     m.at(in) + n * window.y.input * window.x.input * window.channels,
                     m.at(out) + n * window.y.output * window.x.output * window.channels);
    }
  });
  return y;
}

void plan_pool(Planning& p) {
  Shape kernel;
  for (const int64_t size : p.attributes().integers("kernel_shape")) {
    kernel.push_back(checked_size(size));
  }
  const Pooling pooling = p.attributes().integer("count_include_pad") != 0
                              ? Pooling::average_with_padding
                              : p.variant<Pooling>();
  const Operand image = converted(p, channels_last_input(p), DataType::float32);
  const Geometry geometry = read_geometry(p, image.shape, kernel);
  const auto& [z, y, x] = geometry.axes;
  const size_t batch = image.shape[0];
  const size_t channels = image.shape.back();

  // Both the maximum and the average can take the third axis in a pass of its own.
  Operand result = pooled(p, pooling, image, batch * z.input, {y, x, channels});
  if (geometry.rank == max_spatial_rank) {
    result = pooled(p, pooling, result, batch, {z, {}, y.output * x.output * channels});
  }
  result = result.view(geometry.output_shape(batch, channels));
  set_channels_last_output(p, converted(p, result, p.input(0).type));
}

// `storage_order` concerns only the Indices output.
constexpr Operator operators[] = {
    {"MaxPool", "T", "Tl", types::float32 | types::bytes,
     "auto_pad:s ceil_mode:i dilations:I kernel_shape:I! pads:I storage_order:i strides:I",
     infer_pool, plan_pool, Layout::spatial, variant_of(Pooling::max)},
    {"AveragePool", "T", "T", types::float32,
     "auto_pad:s ceil_mode:i count_include_pad:i dilations:I kernel_shape:I! pads:I strides:I",
     infer_pool, plan_pool, Layout::spatial, variant_of(Pooling::average)},
};

}  // namespace

std::span<const Operator> pool_operators() { return operators; }

}  // namespace fourlane
