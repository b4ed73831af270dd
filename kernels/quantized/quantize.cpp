#include "kernels/quantized/quantize.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/common/rows.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr int32_t origin_bits = std::bit_cast<int32_t>(integer_origin);

// Signed codes are made as unsigned ones, whose top bit is then flipped.
struct Encoder {
  Floats low, high;
  Floats rounder = math::rounder;
  Ints shift, flip;

  Encoder(int32_t zero_point, bool is_signed, Clamp steps)
      : shift(zero_point + (is_signed ? 128 : 0) - origin_bits),
        flip(is_signed ? std::bit_cast<int32_t>(0x80808080) : 0) {
    const auto least = static_cast<float>((is_signed ? -128 : 0) - zero_point);
    low = std::clamp(steps.low, least, least + 255);
    high = std::clamp(steps.high, least, least + 255);
  }

  // `a` and `b` are within the bounds.
  void store(uint8_t* to, Floats a, Floats b) const {
    store_narrowed(to, bits(a + rounder) + shift, bits(b + rounder) + shift, flip);
  }
};

[[gnu::noinline]] void quantize_panels(const Encoder& given, float divisor, const float* x,
                                       uint8_t* y, size_t count) {
  const Encoder encoder = given;
  const Floats scale = divisor;
  const auto steps = [&](const float* from) {
    const Floats quotient = load(from) / scale;
    return min(select(quotient > encoder.low, quotient, encoder.low), encoder.high);
  };
  for (size_t i = 0; i < count; i += panel_width)
    encoder.store(y + i, steps(x + i), steps(x + i + lanes));
}

// A panel of columns. Whatever is given has all of them.
struct Strip {
  const std::byte* sums;
  const float* residual;
  std::byte* c;
  size_t sums_stride, c_stride;
  const int32_t *column_sums, *weight_zero_points, *offsets;
  const float *scales, *bias;
};

template <QuantizedEpilogue::Kind Kind>
[[gnu::noinline]] void finish_strip(const QuantizedEpilogue& finish, const RawSums& sums,
                                    const Strip& strip) {
  const auto words = [](const void* list, size_t v) {
    return list != nullptr ? load_words(static_cast<const int32_t*>(list) + v * lanes) : 0;
  };
  const auto start_of = [&](size_t v) {
    return words(strip.offsets, v) + words(strip.column_sums, v) * sums.column_factor +
           sums.constant;
  };
  const Ints starts[] = {start_of(0), start_of(1)};
  const Floats scales[] = {from_bits(words(strip.scales, 0)), from_bits(words(strip.scales, 1))};
  const Floats bias[] = {from_bits(words(strip.bias, 0)), from_bits(words(strip.bias, 1))};
  const Encoder encoder(finish.zero_point, finish.is_signed, finish.clamp);
  const Floats low = Kind == QuantizedEpilogue::Kind::codes ? encoder.low : finish.clamp.low;
  const Floats high = Kind == QuantizedEpilogue::Kind::codes ? encoder.high : finish.clamp.high;
  const Strip at = strip;
  const int32_t* const row_sums = sums.row_sums;

  for (size_t row = 0, rows = sums.rows; row < rows; ++row) {
    const std::byte* const from = at.sums + 4 * row * at.sums_stride;
    Ints totals[] = {load_words(from) + starts[0], load_words(from + 4 * lanes) + starts[1]};
    for (size_t v = 0; row_sums != nullptr && v < 2; ++v)
      totals[v] = totals[v] - load_words(at.weight_zero_points + v * lanes) * row_sums[row];
    const size_t place = row * at.c_stride;
    const auto real = [&](size_t v) {
      Floats y = to_floats(totals[v]) * scales[v] + bias[v];
      if (Kind == QuantizedEpilogue::Kind::reals && at.residual != nullptr)
        y += load(at.residual + place + v * lanes);
      return clamp(y, low, high);
    };
    if constexpr (Kind == QuantizedEpilogue::Kind::codes) {
      encoder.store(reinterpret_cast<uint8_t*>(at.c + place), real(0), real(1));
    } else {
      for (size_t v = 0; v < 2; ++v)
        store_words(at.c + 4 * (place + v * lanes),
                    Kind == QuantizedEpilogue::Kind::sums ? totals[v] : bits(real(v)));
    }
  }
}

using FinishStrip = decltype(finish_strip<QuantizedEpilogue::Kind::sums>);

// The last columns go a row at a time, through copies that are a whole panel wide.
void finish_narrow_strip(FinishStrip* whole, const QuantizedEpilogue& finish, RawSums sums,
                         Strip strip, size_t count, size_t width) {
  float copies[8][panel_width] = {};
  const auto widened = [&]<class Element>(const Element* list, size_t copy) -> const Element* {
    if (list == nullptr) return nullptr;
    std::memcpy(copies[copy], list, 4 * count);
    return reinterpret_cast<const Element*>(copies[copy]);
  };
  Strip wide = strip;
  wide.column_sums = widened(strip.column_sums, 0);
  wide.weight_zero_points = widened(strip.weight_zero_points, 1);
  wide.offsets = widened(strip.offsets, 2);
  wide.scales = widened(strip.scales, 3);
  wide.bias = widened(strip.bias, 4);
  wide.c = reinterpret_cast<std::byte*>(copies[5]);
  const size_t rows = std::exchange(sums.rows, 1);
  for (size_t row = 0; row < rows; ++row) {
    wide.sums = widened(strip.sums + 4 * row * strip.sums_stride, 6);
    if (strip.residual != nullptr)
      wide.residual = widened(strip.residual + row * strip.c_stride, 7);
    whole(finish, sums, wide);
    std::memcpy(strip.c + width * row * strip.c_stride, wide.c, width * count);
    if (sums.row_sums != nullptr) ++sums.row_sums;
  }
}

template <class Element>
const Element* moved(const Element* list, size_t by) {
  return list != nullptr ? list + by : nullptr;
}

}  // namespace

void finish_raw_sums(const QuantizedEpilogue& finish, const RawSums& sums, size_t row,
                     size_t column, void* c, size_t c_stride) {
  static constexpr FinishStrip* kinds[] = {finish_strip<QuantizedEpilogue::Kind::sums>,
                                           finish_strip<QuantizedEpilogue::Kind::reals>,
                                           finish_strip<QuantizedEpilogue::Kind::codes>};
  FinishStrip* const whole = kinds[static_cast<size_t>(finish.kind)];
  const size_t width = finish.kind == QuantizedEpilogue::Kind::codes ? 1 : 4;
  for (size_t next = 0; next < sums.columns; next += panel_width) {
    // The last strip steps back over finished columns, if there are enough.
    const size_t i = sums.columns < panel_width ? 0 : std::min(next, sums.columns - panel_width);
    const size_t at = row * c_stride + column + i;
    const Strip strip{static_cast<const std::byte*>(sums.values) + 4 * i,
                      moved(finish.residual, at),
                      static_cast<std::byte*>(c) + width * at,
                      sums.stride,
                      c_stride,
                      moved(sums.column_sums, i),
                      moved(sums.weight_zero_points, i),
                      moved(finish.offsets, column + i),
                      moved(finish.scales, column + i),
                      moved(finish.bias, column + i)};
    if (sums.columns < panel_width)
      return finish_narrow_strip(whole, finish, sums, strip, sums.columns, width);
    whole(finish, sums, strip);
  }
}

void quantized_epilogue(const QuantizedEpilogue& finish, size_t rows, size_t columns,
                        const float* sums, void* c) {
  // Enough rows to pay for setting up a strip, and few enough to stay in the first cache.
  const size_t each = std::max<size_t>(16, 4096 / (columns + 1));
  for (size_t row = 0; row < rows; row += each) {
    finish_raw_sums(
        finish, {std::min(each, rows - row), columns, sums + row * columns, columns, -origin_bits},
        row, 0, c, columns);
  }
}

void quantize(Quantization quantization, Clamp steps, const float* x, uint8_t* y, size_t count) {
  const Encoder encoder(quantization.zero_point, quantization.is_signed, steps);
  const size_t whole = count / panel_width * panel_width;
  quantize_panels(encoder, quantization.scale, x, y, whole);
  if (whole == count) return;
  float reals[panel_width] = {};
  uint8_t codes[panel_width];
  std::copy(x + whole, x + count, reals);
  quantize_panels(encoder, quantization.scale, reals, codes, panel_width);
  std::copy_n(codes, count - whole, y + whole);
}

void dequantize(Quantization quantization, const uint8_t* x, float* y, size_t count) {
  // Under the bits of the origin, a byte is that float plus itself.
  const Ints origin = origin_bits | (quantization.is_signed ? 0x80 : 0);
  const Floats zero = integer_origin + static_cast<float>(quantization.zero_point +
                                                          (quantization.is_signed ? 128 : 0));
  const Floats scale = quantization.scale;
  for_each_vector_unrolled(count, [&](size_t i, size_t n) {
    store(y + i, (from_bits(load_widened(x + i, n) ^ origin) - zero) * scale, n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
