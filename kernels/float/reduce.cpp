#include "kernels/portable/reduce.h"

#include <bit>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// Sums `width` <= max_strip_width columns, or one row where `view.inner` is 1.
[[gnu::noinline]] void sum(const AxisView& view, size_t width, double divisor, const float* x,
                           float* y) {
  const size_t stride = view.inner;
  if (stride == 1) {
    const double total = sum_row(view.length, [&](size_t i, size_t n) { return load(x + i, n); });
    *y = static_cast<float>(total / divisor);
    return;
  }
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
  for (size_t outer = 0; outer < view.outer; ++outer) {
    for (size_t i = 0; i < view.inner; i += max_strip_width) {
      sum(view, std::min(max_strip_width, view.inner - i), divisor,
          x + outer * view.length * view.inner + i, y + outer * view.inner + i);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
