#include "kernels/portable/reduce.h"

#include <bit>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

[[gnu::noinline]] void sum_rows(size_t rows, size_t length, double divisor, const float* x,
                                float* y) {
  for (size_t row = 0; row < rows; ++row, x += length) {
    const double total = sum_row(length, [&](size_t i, size_t n) { return load(x + i, n); });
    y[row] = static_cast<float>(total / divisor);
  }
}

// Sums `width` <= max_strip_width columns.
[[gnu::noinline]] void sum_strip(const AxisView& view, size_t width, double divisor, const float* x,
                                 float* y) {
  const size_t stride = view.inner;
  float sums[max_strip_width];
  sum_columns(view.length, width, divisor, sums,
              [&](size_t row, size_t i, size_t n) { return load(x + row * stride + i, n); });
  for_each_vector(width, [&](size_t i, size_t n) { store(y + i, load(sums + i), n); });
}

}  // namespace

void reduce(Reduction reduction, const AxisView& view, const float* x, float* y) {
  // Only sums need float64 on the way. The rest are as for any other type.
  if (reduction != Reduction::sum && reduction != Reduction::mean) {
    const float identity = reduction == Reduction::product ? 1
                           : reduction == Reduction::max   ? -infinity
                                                           : infinity;
    return portable::reduce({.reduction = reduction,
                             .is_real = true,
                             .is_signed = true,
                             .width = sizeof(float),
                             .identity = std::bit_cast<uint32_t>(identity)},
                            view, reinterpret_cast<const std::byte*>(x),
                            reinterpret_cast<std::byte*>(y));
  }
  const double divisor = reduction == Reduction::mean ? static_cast<double>(view.length) : 1;
  if (view.inner == 1) {
    constexpr size_t rows_per_call = 16;
    for (size_t row = 0; row < view.outer; row += rows_per_call) {
      sum_rows(std::min(rows_per_call, view.outer - row), view.length, divisor,
               x + row * view.length, y + row);
    }
    return;
  }
  for (size_t outer = 0; outer < view.outer; ++outer) {
    for (size_t i = 0; i < view.inner; i += max_strip_width) {
      sum_strip(view, std::min(max_strip_width, view.inner - i), divisor,
                x + outer * view.length * view.inner + i, y + outer * view.inner + i);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
