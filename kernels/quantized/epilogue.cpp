#include "kernels/quantized/epilogue.h"

#include <algorithm>
#include <utility>

#include "kernels/quantized/quantizer.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// `panel_width` columns of the result. Each list that is not null has an entry for all of them.
struct Strip {
  const std::byte* sums;
  const float* residual;
  std::byte* c;
  size_t sums_stride, c_stride;
  const int32_t *column_sums, *weight_zero_points, *offsets;
  const float *scales, *bias;
};

template <QuantizedEpilogue::Kind Kind>
[[gnu::noinline]] void apply_to_strip(const QuantizedEpilogue& epilogue, const RawSums& sums,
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
  const Quantizer quantizer(epilogue.zero_point, epilogue.is_signed, epilogue.clamp);
  const Floats low =
      Kind == QuantizedEpilogue::Kind::quantized ? quantizer.low : epilogue.clamp.low;
  const Floats high =
      Kind == QuantizedEpilogue::Kind::quantized ? quantizer.high : epilogue.clamp.high;
  const Strip at = strip;
  const int32_t* const row_sums = sums.row_sums;

  for (size_t row = 0, rows = sums.rows; row < rows; ++row) {
    const std::byte* const from = at.sums + 4 * row * at.sums_stride;
    Ints totals[] = {load_words(from) + starts[0], load_words(from + 4 * lanes) + starts[1]};
    for (size_t v = 0; row_sums != nullptr && v < 2; ++v)
      totals[v] = totals[v] - load_words(at.weight_zero_points + v * lanes) * row_sums[row];
    const size_t row_start = row * at.c_stride;
    const auto scaled = [&](size_t v) {
      Floats y = to_floats(totals[v]) * scales[v] + bias[v];
      if (Kind == QuantizedEpilogue::Kind::floats && at.residual != nullptr)
        y += load(at.residual + row_start + v * lanes);
      return clamp(y, low, high);
    };
    if constexpr (Kind == QuantizedEpilogue::Kind::quantized) {
      quantizer.store(reinterpret_cast<uint8_t*>(at.c + row_start), scaled(0), scaled(1));
    } else {
      for (size_t v = 0; v < 2; ++v)
        store_words(at.c + 4 * (row_start + v * lanes),
                    Kind == QuantizedEpilogue::Kind::sums ? totals[v] : bits(scaled(v)));
    }
  }
}

using StripKernel = decltype(apply_to_strip<QuantizedEpilogue::Kind::sums>);

// A result that is narrower than a panel goes a row at a time, through copies that are a whole
// panel wide.
void apply_to_narrow_strip(StripKernel* whole, const QuantizedEpilogue& epilogue, RawSums sums,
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
    whole(epilogue, sums, wide);
    std::memcpy(strip.c + width * row * strip.c_stride, wide.c, width * count);
    if (sums.row_sums != nullptr) ++sums.row_sums;
  }
}

template <class Element>
const Element* advanced(const Element* list, size_t by) {
  return list != nullptr ? list + by : nullptr;
}

}  // namespace

void apply_epilogue(const QuantizedEpilogue& epilogue, const RawSums& sums, size_t row,
                    size_t column, void* c, size_t c_stride) {
  static constexpr StripKernel* kinds[] = {apply_to_strip<QuantizedEpilogue::Kind::sums>,
                                           apply_to_strip<QuantizedEpilogue::Kind::floats>,
                                           apply_to_strip<QuantizedEpilogue::Kind::quantized>};
  StripKernel* const whole = kinds[static_cast<size_t>(epilogue.kind)];
  const size_t width = epilogue.kind == QuantizedEpilogue::Kind::quantized ? 1 : 4;
  for (size_t next = 0; next < sums.columns; next += panel_width) {
    // The last strip overlaps the one before it, so that it is whole too.
    const size_t i = sums.columns < panel_width ? 0 : std::min(next, sums.columns - panel_width);
    const size_t at = row * c_stride + column + i;
    const Strip strip{static_cast<const std::byte*>(sums.values) + 4 * i,
                      advanced(epilogue.residual, at),
                      static_cast<std::byte*>(c) + width * at,
                      sums.stride,
                      c_stride,
                      advanced(sums.column_sums, i),
                      advanced(sums.weight_zero_points, i),
                      advanced(epilogue.offsets, column + i),
                      advanced(epilogue.scales, column + i),
                      advanced(epilogue.bias, column + i)};
    if (sums.columns < panel_width)
      return apply_to_narrow_strip(whole, epilogue, sums, strip, sums.columns, width);
    whole(epilogue, sums, strip);
  }
}

void quantized_epilogue(const QuantizedEpilogue& epilogue, size_t rows, size_t columns,
                        const float* sums, void* c) {
  // Enough rows to pay for setting up a strip, and few enough to stay in the L1 cache.
  const size_t each = std::max<size_t>(16, 4096 / (columns + 1));
  for (size_t row = 0; row < rows; row += each) {
    apply_epilogue(
        epilogue,
        {std::min(each, rows - row), columns, sums + row * columns, columns, -origin_bits}, row, 0,
        c, columns);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
