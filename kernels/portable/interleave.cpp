#include "kernels/portable/interleave.h"

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

void interleave_weights(WeightBand band, const uint8_t* from, int8_t* panels,
                        int32_t* column_sums) {
  using Halves = Vector<uint16_t>;
  constexpr size_t lanes = lanes_of<uint16_t>;
  // The sums are taken of the values plus 128, which are unsigned.
  const Halves to_unsigned = splat<uint16_t>(band.is_signed ? 0x80 : 0);
  const Halves to_signed = splat<uint16_t>(band.is_signed ? 0 : 0x8080);
  for (size_t column = 0; column < band.columns; column += lanes) {
    const size_t in_panel = column & (band.panel_width - 1);
    int8_t* to = panels + (column - in_panel) * band.panel_depth + in_panel * band.group;
    Halves sums{};
    const auto pairs_from = [&](size_t row) {
      const uint8_t* const first = from + row * band.row_stride + column;
      const auto low = __builtin_convertvector((load<uint8_t, lanes>(first)), Halves);
      const auto high =
          __builtin_convertvector((load<uint8_t, lanes>(first + band.row_stride)), Halves);
      sums += (low ^ to_unsigned) + (high ^ to_unsigned);
      return (low | high << 8) ^ to_signed;
    };
    for (size_t row = 0; row < band.rows; row += 4, to += 4 * band.panel_width) {
      const Halves a = pairs_from(row);
      const Halves b = pairs_from(row + 2);
      if (band.group == 2) {
        store(to, a);
        store(to + 2 * band.panel_width, b);
      } else {
        store(to, __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11));
        store(to + vector_bytes, __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15));
      }
    }
    const auto add = [&](int32_t* totals, Vector<uint16_t, 4> four) {
      store(totals, load<uint32_t>(totals) + __builtin_convertvector(four, Vector<uint32_t>) -
                        static_cast<uint32_t>(0x80 * band.rows));
    };
    add(column_sums + column, __builtin_shufflevector(sums, sums, 0, 1, 2, 3));
    add(column_sums + column + 4, __builtin_shufflevector(sums, sums, 4, 5, 6, 7));
  }
}

}  // namespace fourlane::kernels::portable
