#include "ops/conv/quantized_window.h"

namespace fourlane {
namespace {

// The input rows that `rows` output rows span, with their padding.
uint64_t reach_of(const kernels::WindowAxis& axis, size_t rows) {
  return uint64_t{rows - 1} * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

}  // namespace

QuantizedWindows::QuantizedWindows(Planning& p, const Geometry& geometry, const Operand& image,
                                   const QuantizationParameters& quantization)
    : window_{geometry.axes[1], geometry.axes[2], image.shape.back()},
      quantization_(quantization),
      image_(image.address),
      images_(image.shape[0]) {
  // Neighbouring runs share input rows, so longer runs dequantize fewer rows twice. Shorter ones
  // stay in a faster cache.
  constexpr size_t run_floats = 32 * 1024;
  const size_t height = window_.y.output;
  const size_t line = window_.x.input * window_.channels;
  runs_per_image_ =
      std::min(height, height / (run_floats / (line + 1) / window_.y.stride + 2) + p.threads());
  run_rows_ = runs_per_image_ == 0 ? 1 : (height + runs_per_image_ - 1) / runs_per_image_;
  runs_per_image_ = (height + run_rows_ - 1) / run_rows_;
  image_floats_ =
      static_cast<size_t>(std::min<uint64_t>(reach_of(window_.y, run_rows_), window_.y.input)) *
      line;
  result_floats_ = byte_size(DataType::uint8, {run_rows_, window_.x.output, window_.channels});
  scratch_ = p.scratch(DataType::float32, {p.threads(), image_floats_ + result_floats_}).address;
}

QuantizedWindows::Run QuantizedWindows::dequantized_run(const StepContext& context, size_t i,
                                                        size_t thread) const {
  const kernels::WindowAxis& whole = window_.y;
  const size_t image = i / runs_per_image_;
  const size_t row = i % runs_per_image_ * run_rows_;
  kernels::Window part = window_;
  part.y.output = std::min(run_rows_, whole.output - row);
  // Rows are counted from the start of the padding.
  const size_t start = row * whole.stride;
  const size_t inside_end = whole.pad_begin + whole.input;
  const size_t begin = std::clamp(start, whole.pad_begin, inside_end);
  const auto end = static_cast<size_t>(
      std::clamp<uint64_t>(start + reach_of(whole, part.y.output), begin, inside_end));
  part.y.input = end - begin;
  part.y.pad_begin = std::max(begin, start) - start;
  part.y.pad_end = inside_end + whole.pad_end - std::max(end, start);

  const size_t line = window_.x.input * window_.channels;
  const size_t result_line = window_.x.output * window_.channels;
  float* const floats = context.at(scratch_) + thread * (image_floats_ + result_floats_);
  context.kernels.dequantize(
      quantization_.read(context),
      context.at<uint8_t>(image_) + (image * whole.input + begin - whole.pad_begin) * line, floats,
      part.y.input * line);
  return {part, floats, floats + image_floats_, part.y.output * result_line,
          (image * whole.output + row) * result_line};
}

Operand pooled_quantized(Planning& p, kernels::Pooling pooling, const Geometry& geometry,
                         const Operand& image, const QuantizationParameters& from,
                         const QuantizationParameters& to) {
  const Operand y = p.scratch(to.is_signed ? DataType::int8 : DataType::uint8,
                              geometry.output_shape(image.shape[0], image.shape.back()));
  const QuantizedWindows windows(p, geometry, image, from);
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    windows.for_each_run(context, [&](const QuantizedWindows::Run& run) {
      context.kernels.pool(run.window, pooling, run.image, run.results);
      context.kernels.quantize(to.read(context), {}, run.results,
                               context.at<uint8_t>(out) + run.first, run.count);
    });
  });
  return y;
}

}  // namespace fourlane
