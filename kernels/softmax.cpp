// Subtracting the maximum first keeps exp() from overflowing. The maximum may miss a NaN, but the
// sum does not, and through it the NaN reaches the whole row.
#include "kernels/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

Floats row_peak(const float* x, size_t length) {
  return fold_row(x, length, -infinity, [](Floats a, Floats b) { return max(a, b); });
}

[[gnu::noinline]] void softmax_row(const float* x, float* y, size_t length) {
  const Floats peak = row_peak(x, length);
  const double total = sum_row(length, [&](size_t i, size_t n) {
    const Floats e = exp_of_nonpositive(load(x + i, n) - peak);
    store(y + i, e, n);
    return e;
  });
  const Floats scale = static_cast<float>(1 / total);
  for_each_vector_unrolled(length,
                           [&](size_t i, size_t n) { store(y + i, load(y + i, n) * scale, n); });
}

[[gnu::noinline]] void log_softmax_row(const float* x, float* y, size_t length) {
  const Floats peak = row_peak(x, length);
  const double total = sum_row(
      length, [&](size_t i, size_t n) { return exp_of_nonpositive(load(x + i, n) - peak); });
  const Floats log_total = log(static_cast<float>(total));
  for_each_vector_unrolled(
      length, [&](size_t i, size_t n) { store(y + i, load(x + i, n) - peak - log_total, n); });
}

// The same passes, down `width` columns at once.
[[gnu::noinline]] void softmax_columns(const float* x, float* y, size_t length, size_t stride,
                                       size_t width, bool logarithm) {
  float peaks[strip_width];
  for (size_t i = 0; i < width; i += lanes) store(peaks + i, -infinity);
  for (size_t row = 0; row < length; ++row) {
    for_each_vector(width, [&](size_t i, size_t n) {
      store(peaks + i, max(load(peaks + i), load(x + row * stride + i, n)));
    });
  }

  float totals[strip_width];
  sum_columns(length, width, 1, totals, [&](size_t row, size_t i, size_t n) {
    const Floats e = exp_of_nonpositive(load(x + row * stride + i, n) - load(peaks + i));
    if (!logarithm) store(y + row * stride + i, e, n);
    return e;
  });

  for (size_t i = 0; i < width; i += lanes) {
    store(totals + i, logarithm ? log(load(totals + i)) : 1.0f / load(totals + i));
  }
  for (size_t row = 0; row < length; ++row, x += stride, y += stride) {
    for_each_vector(width, [&](size_t i, size_t n) {
      const Floats total = load(totals + i);
      store(y + i, logarithm ? load(x + i, n) - load(peaks + i) - total : load(y + i, n) * total,
            n);
    });
  }
}

}  // namespace

void softmax(const AxisView& view, bool logarithm, const float* x, float* y) {
  const size_t size = view.length * view.inner;
  for (size_t outer = 0; outer < view.outer; ++outer, x += size, y += size) {
    if (view.inner == 1) {
      (logarithm ? log_softmax_row : softmax_row)(x, y, view.length);
      continue;
    }
    for (size_t i = 0; i < view.inner; i += strip_width) {
      softmax_columns(x + i, y + i, view.length, view.inner, std::min(strip_width, view.inner - i),
                      logarithm);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
