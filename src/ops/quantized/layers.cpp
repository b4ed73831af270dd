// What lies between the products of a static model, from 8-bit codes to 8-bit codes. Each operand
// is followed by its one scale and its one zero point, and those of the result come last.
#include <algorithm>
#include <utility>

#include "ops/conv/quantized_window.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

constexpr size_t strip_floats = 1024;

CodingPlace coding_of(const Planning& p, size_t i) {
  return {p.input(i).type, p.input(i + 1), p.input(i + 2)};
}

CodingPlace output_coding(const Planning& p, size_t first) {
  return {p.output_type(), p.input(first), p.input(first + 1)};
}

// Input 1 holds the result for each byte.
void plan_lookup(Planning& p) {
  p.step([count = p.input(0).elements(), in = p.input(0).address, table = p.input(1).address,
          out = p.output_in_place(0, p.input(0).shape).address](const Memory& m) {
    m.split(count, 2, [&](size_t first, size_t last, size_t /*thread*/) {
      const auto* const results = m.at<const uint8_t>(table);
      const auto* const x = m.at<const uint8_t>(in);
      auto* const y = m.at<uint8_t>(out);
      for (size_t i = first; i < last; ++i) y[i] = results[x[i]];
    });
  });
}

// "low" and "high" bound the result, in steps of its scale.
void plan_binary(Planning& p) {
  const auto function = static_cast<kernels::Binary>(p.attributes().integer("function"));
  const kernels::Clamp none;
  const kernels::Clamp steps{p.attributes().real("low", none.low),
                             p.attributes().real("high", none.high)};
  const Operand& a = p.input(0);
  const Operand& b = p.input(3);
  const std::array codings{coding_of(p, 0), coding_of(p, 3), output_coding(p, 6)};
  if (a.shape != b.shape) {
    const Operand left = dequantized(p, a, codings[0]);
    return p.set_output(0, quantized(p, combined(p, function, left, dequantized(p, b, codings[1])),
                                     codings[2], steps));
  }
  p.step([=, count = a.elements(), in = std::array{a.address, b.address},
          out = p.output_in_place(0, a.shape).address](const Memory& m) {
    m.split(count, 4, [&](size_t first, size_t last, size_t /*thread*/) {
      alignas(64) float reals[2][strip_floats];
      for (; first < last; first += strip_floats) {
        const size_t run = std::min(strip_floats, last - first);
        for (size_t i = 0; i < 2; ++i)
          m.kernels.dequantize(codings[i].read(m), m.at<uint8_t>(in[i]) + first, reals[i], run);
        m.kernels.binary(function, {1, run}, reals[0], reals[1], reals[0]);
        m.kernels.quantize(codings[2].read(m), steps, reals[0], m.at<uint8_t>(out) + first, run);
      }
    });
  });
}

void plan_average(Planning& p) {
  const Operand image = channels_last_input(p);
  const kernels::Pooling pooling = p.attributes().integer("count_include_pad") != 0
                                       ? kernels::Pooling::average_with_padding
                                       : kernels::Pooling::average;
  set_channels_last_output(
      p, pooled_codes(p, pooling, read_geometry(p, image.shape, kernel_shape_of(p)), image,
                      coding_of(p, 0), output_coding(p, 3)));
}

// The codes are summed as they are, a piece of the image at a time, and scaled once.
void plan_global_average(Planning& p) {
  const Operand image = channels_last_input(p);
  const size_t channels = image.shape.back();
  const size_t pixels = image.shape.elements(1, image.rank() - 1);
  const size_t piece = 8 * strip_floats / (channels + 1) + 8;
  Shape shape = image.shape;
  for (size_t axis = 1; axis + 1 < shape.rank(); ++axis) shape[axis] = 1;
  const Operand means = p.scratch(DataType::float32, shape);
  p.step([=, batch = shape[0], from = coding_of(p, 0), in = image.address, out = means.address,
          scratch = p.scratch(DataType::float32, {piece + 1, channels}).address](const Memory& m) {
    kernels::Coding coding = from.read(m);
    const float scale = std::exchange(coding.scale, 1.0f);
    for (size_t n = 0; n < batch; ++n) {
      float* const sums = m.at(out) + n * channels;
      std::fill_n(sums, channels, 0.0f);
      for (size_t first = 0; first < pixels; first += piece) {
        const size_t count = std::min(piece, pixels - first);
        std::copy_n(sums, channels, m.at(scratch));
        m.kernels.dequantize(coding, m.at<uint8_t>(in) + (n * pixels + first) * channels,
                             m.at(scratch) + channels, count * channels);
        m.kernels.reduce(kernels::Reduction::sum, {1, count + 1, channels}, m.at(scratch), sums);
      }
      for (size_t c = 0; c < channels; ++c) sums[c] = sums[c] * scale / static_cast<float>(pixels);
    }
  });
  set_channels_last_output(p, quantized(p, means, output_coding(p, 3)));
}

constexpr Operator operators[] = {
    {"fourlane.Lookup", "TA", "O", types::bytes, "", nullptr, plan_lookup, Layout::axes},
    {"fourlane.CodeBinary", "TFtAFaFa", "O", types::bytes, "function:i! high:f low:f", nullptr,
     plan_binary, Layout::elementwise},
    {"fourlane.CodeAveragePool", "TFtFa", "O", types::bytes,
     "auto_pad:s ceil_mode:i count_include_pad:i dilations:I kernel_shape:I! pads:I strides:I",
     nullptr, plan_average, Layout::spatial},
    {"fourlane.CodeGlobalAveragePool", "TFtFa", "O", types::bytes, "", nullptr, plan_global_average,
     Layout::spatial},
};

}  // namespace

std::span<const Operator> code_layer_operators() { return operators; }

}  // namespace fourlane
