#include "kernels/common/halves.h"

#include <bit>

#include "kernels/common/rows.h"
#include "kernels/portable/element_loops/element_loops.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// After the quick conversion of float16 has stopped, this many take the general one.
constexpr size_t general_run = 64;

uint16_t times_1024(uint16_t half) {
  constexpr int mantissa_bits = 10;
  const auto magnitude = static_cast<uint16_t>(half & 0x7fff);
  if (magnitude == 0) return half;
  // A subnormal is shifted until its leading 1 counts as an exponent of 1.
  const int shift = std::max(0, mantissa_bits + 1 - static_cast<int>(std::bit_width(magnitude)));
  return static_cast<uint16_t>((half & 0x8000) + (magnitude << shift) +
                               ((10 - shift) << mantissa_bits));
}

// `width` is how many columns are left.
[[gnu::noinline]] void pack_panel(const Packing& shape, Half format, size_t width,
                                  const uint16_t* from, uint16_t* panel) {
  for (size_t tap = 0; tap < shape.taps; ++tap) {
    for (size_t k = 0; k < shape.depth; ++k, panel += panel_width) {
      const uint16_t* const row = from + tap * shape.tap_stride + k * shape.depth_stride;
#pragma GCC unroll 1
      for (size_t n = 0; n < panel_width; ++n) {
        const uint16_t half = n < width ? row[n * shape.column_stride] : 0;
        panel[n % lanes * 2 + n / lanes] = format == Half::float16 ? times_1024(half) : half;
      }
    }
  }
}

template <Half Format>
void widen_rows(const uint16_t* panels, float* to, size_t count) {
  const PanelWidener<Format> widener;
  const Floats scale = math::panel_scale;
  for (size_t i = 0; i < count; i += panel_width) {
    Floats first, second;
    widener(panels + i, first, second);
    store(to + i, Format == Half::float16 ? first * scale : first);
    store(to + i + lanes, Format == Half::float16 ? second * scale : second);
  }
}

}  // namespace

void pack_halves(const Packing& shape, Half format, const uint16_t* from, uint16_t* panels) {
  for (size_t column = 0; column < shape.columns; column += panel_width) {
    pack_panel(shape, format, shape.columns - column, from + column * shape.column_stride,
               panels + column * shape.taps * shape.depth);
  }
}

void widen_panels(Half format, const uint16_t* panels, float* to, size_t count) {
  if (format == Half::float16) return widen_rows<Half::float16>(panels, to, count);
  widen_rows<Half::bfloat16>(panels, to, count);
}

void widen(Half format, const uint16_t* from, float* to, size_t count) {
  for (size_t first = 0; first < count; first += general_run) {
    if (format == Half::float16)
      first +=
          portable::element_loops::widen_ordinary_halves(from + first, to + first, count - first);
    for_each_vector(std::min(general_run, count - first), [&](size_t i, size_t n) {
      const Ints half = load_widened(from + first + i, n);
      store(to + first + i, format == Half::float16 ? from_float16(half) : from_bfloat16(half), n);
    });
  }
}

void narrow(Half format, const float* from, uint16_t* to, size_t count) {
  for (size_t first = 0; first < count; first += general_run) {
    if (format == Half::float16)
      first +=
          portable::element_loops::narrow_ordinary_halves(from + first, to + first, count - first);
    for_each_vector(std::min(general_run, count - first), [&](size_t i, size_t n) {
      const Floats x = load(from + first + i, n);
      store_narrowed(to + first + i, format == Half::float16 ? to_float16(x) : to_bfloat16(x), n);
    });
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
