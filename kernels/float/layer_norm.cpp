#include <cmath>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// The variance is summed from deviations: the mean of squares cancels when the mean is large.
[[gnu::noinline]] void normalize_row(const LayerNorm norm, size_t row, const float* x, float* y) {
  const auto length = static_cast<double>(norm.length);
  const auto mean_of = [&](auto term) { return sum_row(norm.length, term) / length; };
  const auto mean_beyond = [&](float known) {
    if (!norm.is_centered) return 0.0f;
    return static_cast<float>(mean_of([&](size_t i, size_t n) { return load(x + i, n) - known; }));
  };
  const float rough_mean = mean_beyond(0);
  // What float32 lost of the mean is kept apart, since it can be as large as the deviations.
  const float rest_of_mean = mean_beyond(rough_mean);
  const auto deviation = [&](size_t i, size_t n) {
    return load(x + i, n) - rough_mean - rest_of_mean;
  };
  const double variance = mean_of([&](size_t i, size_t n) {
    const Floats each = deviation(i, n);
    return each * each;
  });
  const auto inverse_deviation = static_cast<float>(1 / std::sqrt(variance + norm.epsilon));

  for_each_vector(norm.length, [&](size_t i, size_t n) {
    Floats result = deviation(i, n) * inverse_deviation;
    if (norm.scale != nullptr) result = result * load(norm.scale + i, n);
    if (norm.bias != nullptr) result += load(norm.bias + i, n);
    store(y + i, result, n);
  });
  if (norm.means != nullptr) {
    norm.means[row] = std::isfinite(rough_mean) ? rough_mean + rest_of_mean : rough_mean;
  }
  if (norm.inverse_deviations != nullptr) norm.inverse_deviations[row] = inverse_deviation;
}

}  // namespace

void layer_norm(const LayerNorm& norm, const float* x, float* y) {
  for (size_t row = 0; row < norm.rows; ++row) {
    normalize_row(norm, row, x + row * norm.length, y + row * norm.length);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
