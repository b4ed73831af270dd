// Between float32 and 8-bit quantized values.
#include <algorithm>

#include "kernels/common/rows.h"
#include "kernels/quantized/quantizer.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

[[gnu::noinline]] void quantize_panels(const Quantizer& given, float divisor, const float* x,
                                       uint8_t* y, size_t count) {
  const Quantizer quantizer = given;
  const Floats scale = divisor;
  const auto scaled = [&](const float* from) {
    const Floats quotient = load(from) / scale;
    return min(select(quotient > quantizer.low, quotient, quantizer.low), quantizer.high);
  };
  for (size_t i = 0; i < count; i += panel_width)
    quantizer.store(y + i, scaled(x + i), scaled(x + i + lanes));
}

}  // namespace

void quantize(Quantization quantization, Clamp bounds, const float* x, uint8_t* y, size_t count) {
  const Quantizer quantizer(quantization.zero_point, quantization.is_signed, bounds);
  const size_t whole = count / panel_width * panel_width;
  quantize_panels(quantizer, quantization.scale, x, y, whole);
  if (whole == count) return;
  float floats[panel_width] = {};
  uint8_t values[panel_width];
  std::copy(x + whole, x + count, floats);
  quantize_panels(quantizer, quantization.scale, floats, values, panel_width);
  std::copy_n(values, count - whole, y + whole);
}

void dequantize(Quantization quantization, const uint8_t* x, float* y, size_t count) {
  // A byte in the low bits of integer_origin is the float integer_origin + byte.
  const Ints origin = origin_bits | (quantization.is_signed ? 0x80 : 0);
  const Floats zero = integer_origin + static_cast<float>(quantization.zero_point +
                                                          (quantization.is_signed ? 128 : 0));
  const Floats scale = quantization.scale;
  for_each_vector_unrolled(count, [&](size_t i, size_t n) {
    store(y + i, (from_bits(load_widened(x + i, n) ^ origin) - zero) * scale, n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
