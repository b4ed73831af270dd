// Softmax of 8-bit values. They are exact in float32, and so is each one's distance from the
// largest. From there on this is the float softmax, so it is accurate at any length and scale.
#include <limits>

#include "kernels/common/softmax.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

template <bool Logarithm, class Lines>
[[gnu::noinline]] void quantized_lines(const Lines lines, const QuantizedSoftmax& op,
                                       const uint8_t* x, float* scratch, uint8_t* y) {
  // Flipping the top bit orders int8 values as uint8 ones.
  const int32_t flip = op.is_signed ? 0x80 : 0;
  const auto held = [&](Place at) { return load(scratch + at.dense_offset, at.count); };
  const auto hold = [&](Place at, Floats value) {
    store(scratch + at.dense_offset, value, at.count);
    return value;
  };
  const auto peak = lines.max(
      [&](Place at) { return hold(at, to_floats(load_widened(x + at.offset, at.count) ^ flip)); });
  const Floats input_scale = op.input_scale;
  const auto shifted = [&](Place at) { return (held(at) - peak[at]) * input_scale; };

  const int32_t zero_point = op.output_zero_point + flip;
  const Floats lowest = static_cast<float>(-zero_point);
  const Floats highest = static_cast<float>(255 - zero_point);
  const auto quantize = [&](Place at, Floats scaled) {
    // A sum with 1.5 * 2^23 is rounded to an integer, ties to even, which its low bits then hold.
    const Ints value = bits(scaled + 12582912.0f) + (zero_point - 0x4b400000);
    store_narrowed(y + at.offset, value ^ flip, at.count);
  };

  const Floats output_scale = op.output_scale;
  if constexpr (Logarithm) {
    const auto log_total = log_of_total(lines, shifted);
    lines.each(
        [&](Place at) { quantize(at, max((shifted(at) - log_total[at]) / output_scale, lowest)); });
    return;
  }
  const auto total = lines.sum([&](Place at) { return hold(at, exp_of_nonpositive(shifted(at))); });
  const auto scale = total.map([&](Floats sum) {
    return min(1.0f / sum / output_scale, std::numeric_limits<float>::max());
  });
  lines.each([&](Place at) { quantize(at, min(held(at) * scale[at], highest)); });
}

}  // namespace

void quantized_softmax(const QuantizedSoftmax& op, const uint8_t* x, float* scratch, uint8_t* y) {
  for_each_lines(op.view, [&](auto lines, size_t start, size_t /*first_line*/) {
    quantized_lines<false>(lines, op, x + start, scratch, y + start);
  });
}

void quantized_log_softmax(const QuantizedSoftmax& op, const uint8_t* x, float* scratch,
                           uint8_t* y) {
  for_each_lines(op.view, [&](auto lines, size_t start, size_t /*first_line*/) {
    quantized_lines<true>(lines, op, x + start, scratch, y + start);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
