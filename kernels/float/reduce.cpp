#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// Each reduces `width` <= max_strip_width columns, or one row where `view.inner` is 1.
using Reducer = void(const AxisView& view, size_t width, float constant, const float* x, float* y);

void sum(const AxisView& view, size_t width, float is_mean, const float* x, float* y) {
  const double divisor = is_mean != 0 ? static_cast<double>(view.length) : 1;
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

template <auto Combine>
void fold(const AxisView& view, size_t width, float identity, const float* x, float* y) {
  if (view.inner == 1) {
    *y = first_lane(fold_row(
        view.length, identity, [&](size_t i, size_t n) { return load(x + i, n); },
        [](Floats a, Floats b) { return Combine(a, b); }));
    return;
  }
  for_each_vector(width, [&](size_t i, size_t n) { store(y + i, identity, n); });
  for (size_t row = 0; row < view.length; ++row, x += view.inner) {
    for_each_vector(width, [&](size_t i, size_t n) {
      store(y + i, Combine(load(y + i, n), load(x + i, n)), n);
    });
  }
}

Floats multiply(Floats a, Floats b) { return a * b; }

}  // namespace

void reduce(Reduction reduction, const AxisView& view, const float* x, float* y) {
  const auto run = [&](Reducer* reducer, float constant) {
    for (size_t outer = 0; outer < view.outer; ++outer) {
      for (size_t i = 0; i < view.inner; i += max_strip_width) {
        reducer(view, std::min(max_strip_width, view.inner - i), constant,
                x + outer * view.length * view.inner + i, y + outer * view.inner + i);
      }
    }
  };
  switch (reduction) {
    case Reduction::sum: return run(sum, 0);
    case Reduction::mean: return run(sum, 1);
    case Reduction::product: return run(fold<multiply>, 1);
    case Reduction::max: return run(fold<max_or_nan>, -infinity);
    case Reduction::min: return run(fold<min_or_nan>, infinity);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
