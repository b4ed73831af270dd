// Spectra, and the windows and filters that go with them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"
#include "ops/extra/fourier.h"

namespace fourlane {
namespace {

// Transforms each line of a tensor [outer, samples, inner, 1 or 2].
struct Spectrum {
  Fourier fourier;
  kernels::AxisView view;
  DataType type;
  // The input is cut or padded to `length` samples. A one-sided spectrum keeps about half of them.
  size_t length, output_length;
  // The size of the last axis: 1 for real numbers, and 2 for complex ones.
  size_t input_parts, output_parts;
  bool is_inverse;
  // Whether threads share out the lines.
  bool is_shared;
  Address in, out;

  // The inverse is the conjugate of the transform of the conjugate.
  template <class Real>
  void transform_line(const Real* x, Complex* samples, Real* y) const {
    const double sign = is_inverse ? -1 : 1;
    // A real result comes from half of a spectrum, whose mirror image is the rest.
    const size_t given = output_parts == 1 ? length / 2 + 1 : length;
    const size_t present = std::min(given, view.length);
    kernels::portable::read_line({present, view.inner * input_parts, input_parts, sign}, x,
                                 samples);
    for (size_t i = present; i < length; ++i)
      samples[i] = i >= given ? samples[length - i].conjugate() : Complex{};
    const size_t stride = view.inner * output_parts;
    kernels::portable::write_line({output_length, stride, output_parts, sign},
                                  fourier.transform(samples),
                                  is_inverse ? static_cast<double>(length) : 1, y);
    // These bins of a real signal are real. Any noise would flip their phase from pi to -pi.
    if (input_parts == 2 || output_parts == 1) return;
    y[1] = 0;
    if (length % 2 == 0) y[length / 2 * stride + 1] = 0;
  }

  void operator()(const StepContext& context) const {
    const auto transform_lines = [&](size_t first, size_t last, size_t thread) {
      by_real(type, [&]<class Real>(Real) {
        for (size_t line = first; line < last; ++line) {
          const auto start = [&](size_t size) {
            return line / view.inner * size * view.inner + line % view.inner;
          };
          transform_line(context.at<Real>(in) + start(view.length) * input_parts,
                         fourier.input(context, thread),
                         context.at<Real>(out) + start(output_length) * output_parts);
        }
      });
    };
    if (!is_shared) return transform_lines(0, view.outer * view.inner, 0);
    context.split(view.outer * view.inner, uint64_t{32} * length, transform_lines);
  }
};

Operand spectrum(Planning& p, const Operand& x, size_t axis, int64_t length, bool is_inverse,
                 bool is_one_sided) {
  const size_t input_parts = x.shape.back();
  if (input_parts != 1 && input_parts != 2)
    fail(ErrorCode::bad_shape, "the last axis must have size 1 or 2, but has {}", input_parts);
  if (length < 1) fail(ErrorCode::bad_shape, "the length must be at least 1, but is {}", length);
  if (is_one_sided && !is_inverse && input_parts == 2)
    fail(ErrorCode::bad_shape, "only a real signal has a one-sided spectrum");
  const size_t size = checked_size(length);
  Shape shape = x.shape;
  shape[axis] = is_one_sided && !is_inverse ? size / 2 + 1 : size;
  shape[x.rank() - 1] = is_one_sided && is_inverse ? 1 : 2;
  const Operand y = p.scratch(x.type, shape);
  if (y.elements() == 0) return y;
  const kernels::AxisView view = view_around(x.shape.part(0, x.rank() - 1), axis);
  // With fewer lines, the threads' memory would far outgrow the result.
  const bool is_shared = view.outer * view.inner >= p.threads();
  const Fourier fourier(p, size, is_shared);
  p.step(Spectrum{.fourier = fourier,
                  .view = view,
                  .type = x.type,
                  .length = size,
                  .output_length = shape[axis],
                  .input_parts = input_parts,
                  .output_parts = shape.back(),
                  .is_inverse = is_inverse,
                  .is_shared = is_shared,
                  .in = x.address,
                  .out = y.address});
  return y;
}

void plan_dft(Planning& p) {
  enum Input : uint8_t { data, dft_length, dft_axis };
  const Operand& x = p.input(data);
  const size_t axis = p.axis(scalar_integer(p, dft_axis, "the axis", -2), x.rank());
  if (axis + 1 == x.rank())
    fail(ErrorCode::bad_axis, "the last axis holds the parts of a complex number");
  const bool is_inverse = p.attributes().integer("inverse") != 0;
  const bool is_one_sided = p.attributes().integer("onesided") != 0;
  const auto samples = static_cast<int64_t>(x.shape[axis]);
  const int64_t length = scalar_integer(p, dft_length, "dft_length",
                                        is_inverse && is_one_sided ? 2 * (samples - 1) : samples);
  p.set_output(0, spectrum(p, x, axis, length, is_inverse, is_one_sided));
}

void plan_stft(Planning& p) {
  enum Input : uint8_t { signal, frame_step, window_weights, frame_length };
  const Operand& given = p.input(signal);
  // PyTorch leaves out the last axis of a real signal.
  const Operand x = given.rank() == 2 ? given.view(with_axis(given.shape, 2, 1)) : given;
  if (x.rank() != 3) check_input_rank(p, signal, "the signal", 3);
  const Operand& window = p.input(window_weights);
  const auto samples = static_cast<int64_t>(x.shape[1]);
  const int64_t hop = scalar_integer(p, frame_step, "frame_step");
  const int64_t length = scalar_integer(p, frame_length, "frame_length",
                                        window ? static_cast<int64_t>(window.elements()) : samples);
  if (hop < 1 || length < 1 || length > samples) {
    fail(ErrorCode::bad_shape, "frames of {} with a step of {} do not fit a signal of {}", length,
         hop, samples);
  }
  check_input_shape(p, window_weights, "the window", {checked_size(length)});
  const Strides own = strides_of(x.shape);
  Operand frames = strided_view(
      p, x,
      {x.shape[0], checked_size((samples - length) / hop + 1), checked_size(length), x.shape[2]},
      {own[0], own[1] * static_cast<ptrdiff_t>(std::min(hop, samples)), own[1], 1});
  if (window) frames = combined(p, kernels::Binary::multiply, frames, along_axis(window, 2, 4));
  const bool is_one_sided = p.attributes().integer("onesided", 1) != 0;
  p.set_output(0, spectrum(p, frames, 2, length, /*is_inverse=*/false, is_one_sided));
}

template <int Rank>
void infer_generated(Inference& inference) {
  inference.set_type(data_type_from_onnx(inference.attributes().integer("output_datatype", 1)));
  inference.set_rank(Rank);
}

enum class Window : uint8_t { hann, hamming, blackman };

void plan_window(Planning& p) {
  static constexpr double cosine_terms[][3] = {
      {0.5, 0.5, 0}, {25.0 / 46, 21.0 / 46, 0}, {0.42, 0.5, 0.08}};
  const size_t size = checked_size(scalar_integer(p, 0, "the size"));
  const size_t period = size - (p.attributes().integer("periodic", 1) != 0 ? 0 : 1);
  const Operand y = p.scratch(DataType::float64, {size});
  const double* const terms = cosine_terms[p.variant<size_t>()];
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    auto* const values = context.at<double>(out);
    for (size_t i = 0; i < size; ++i) {
      if (2 * i > period) {
        values[i] = values[period - i];
        continue;
      }
      const double cosine =
          std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period));
      values[i] = terms[0] - terms[1] * cosine + terms[2] * (2 * cosine * cosine - 1);
    }
  });
  p.set_output(0, converted(p, y, p.output_type()));
}

// Triangles between frequency bins that lie evenly on the mel scale.
void plan_mel_matrix(Planning& p) {
  enum Input : uint8_t { num_mel_bins, dft_length, sample_rate, lower_edge, upper_edge };
  const size_t filters = checked_size(scalar_integer(p, num_mel_bins, "num_mel_bins"));
  const size_t length = checked_size(scalar_integer(p, dft_length, "dft_length"));
  const auto rate = static_cast<double>(scalar_integer(p, sample_rate, "sample_rate"));
  const auto edge = [&](Input i, const char* name) {
    check_scalar(p, i, name);
    const double hertz = wide_contents(p, i).real;
    if (!(hertz >= 0 && hertz < rate))
      fail(ErrorCode::bad_input, "{} must be from 0 up to the sample rate", name);
    return std::log1p(hertz / 700);
  };
  const double low = edge(lower_edge, "lower_edge_hertz");
  const double spacing =
      (edge(upper_edge, "upper_edge_hertz") - low) / static_cast<double>(filters + 2);
  const size_t bins = length / 2 + 1;
  const Operand y = expanded(p, zero(DataType::float64), {bins, filters});
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    const auto bin_of = [&](size_t i) {
      return std::floor(static_cast<double>(length + 1) * 700 *
                        std::expm1(low + static_cast<double>(i) * spacing) / rate);
    };
    for (size_t filter = 0; filter < filters; ++filter) {
      const double left = bin_of(filter);
      const double peak = bin_of(filter + 1);
      const double right = bin_of(filter + 2);
      // Unless the edges are in the wrong order, the height is 0 outside them.
      const auto within = [&](double bin) {
        return static_cast<size_t>(std::clamp(bin, 0.0, static_cast<double>(bins)));
      };
      const size_t end = spacing >= 0 ? within(right + 1) : bins;
      for (size_t i = spacing >= 0 ? within(left) : 0; i < end; ++i) {
        const auto bin = static_cast<double>(i);
        const double height = bin == peak  ? 1
                              : bin < peak ? (bin - left) / (peak - left)
                                           : (right - bin) / (right - peak);
        context.at<double>(out)[i * filters + filter] = std::max(height, 0.0);
      }
    }
  });
  p.set_output(0, converted(p, y, p.output_type()));
}

constexpr Operator window(const char* name, Window kind) {
  return {.name = name,
          .inputs = "size:T",
          .outputs = "window:inferred",
          .types = types::indices,
          .attributes = "output_datatype:int periodic:int",
          .infer = infer_generated<1>,
          .plan = plan_window,
          .variant = variant_of(kind)};
}

constexpr Operator operators[] = {
    {.name = "DFT",
     .inputs = "x:T dft_length:index? axis:index?",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "inverse:int onesided:int",
     .infer = same_rank,
     .plan = plan_dft},
    {.name = "STFT",
     .inputs = "signal:T frame_step:index window:T? frame_length:index?",
     .outputs = "y:T",
     .types = types::reals,
     .attributes = "onesided:int",
     .infer = fixed_rank<4>,
     .plan = plan_stft},
    window("HannWindow", Window::hann),
    window("HammingWindow", Window::hamming),
    window("BlackmanWindow", Window::blackman),
    {.name = "MelWeightMatrix",
     .inputs = "num_mel_bins:index dft_length:index sample_rate:index lower_edge_hertz:T "
               "upper_edge_hertz:T",
     .outputs = "y:inferred",
     .types = types::floats,
     .attributes = "output_datatype:int",
     .infer = infer_generated<2>,
     .plan = plan_mel_matrix},
};

}  // namespace

FOURLANE_FAMILY(signal_operators, operators)

}  // namespace fourlane
