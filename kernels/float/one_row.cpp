// The product of one row by an unpacked matrix, such as a decoder's query by its cached keys.
#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

template <size_t Vectors>
[[gnu::noinline]] void weigh_columns(size_t rows, size_t count, const float* x, const float* matrix,
                                     size_t stride, float* y) {
  Floats sums[Vectors];
  const size_t each = Vectors == 1 ? count : lanes;
  for (size_t v = 0; v < Vectors; ++v) sums[v] = load(y + v * lanes, each);
#pragma GCC unroll 1
  for (size_t row = 0; row < rows; ++row) {
    const Floats factor = x[row];
    for (size_t v = 0; v < Vectors; ++v)
      sums[v] = mul_add(factor, load(matrix + row * stride + v * lanes, each), sums[v]);
  }
  for (size_t v = 0; v < Vectors; ++v) store(y + v * lanes, sums[v], each);
}

}  // namespace

// Takes as many rows at a time as there are lanes, so that one transposition adds up all of them.
// They come from equal parts of the matrix, each of which is then one long stream from memory.
void dot_rows(size_t rows, size_t width, const float* x, const float* matrix, size_t stride,
              float* y) {
  const size_t part = (rows + lanes - 1) / lanes;
  for (size_t first = 0; first < part; ++first) {
    const float* lines[lanes];
    Floats sums[lanes];
    for (size_t r = 0; r < lanes; ++r) {
      lines[r] = matrix + std::min(first + r * part, rows - 1) * stride;
      sums[r] = 0.0f;
    }
    for_each_vector(width, [&](size_t i, size_t n) {
      const Floats factor = load(x + i, n);
      for (size_t r = 0; r < lanes; ++r) sums[r] = mul_add(factor, load(lines[r] + i, n), sums[r]);
    });
    transpose(sums);
    for (size_t r = 1; r < lanes; ++r) sums[0] += sums[r];
    float totals[lanes];
    store(totals, sums[0]);
    for (size_t r = 0; r < lanes && first + r * part < rows; ++r) y[first + r * part] = totals[r];
  }
}

void weigh_rows(size_t rows, size_t width, const float* x, const float* matrix, size_t stride,
                float* y) {
  constexpr size_t strip = 8 * lanes;
  size_t i = 0;
  for (; i + strip <= width; i += strip)
    weigh_columns<8>(rows, strip, x, matrix + i, stride, y + i);
  for (; i < width; i += lanes)
    weigh_columns<1>(rows, std::min(lanes, width - i), x, matrix + i, stride, y + i);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
