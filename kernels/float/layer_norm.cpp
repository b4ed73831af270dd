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

// Centers and scales a row too short to repay vectors. In float64, nothing of the mean is lost.
[[gnu::noinline]] void normalize_short_row(const LayerNorm& norm, size_t row, const float* x,
                                           float* y) {
  const auto length = static_cast<double>(norm.length);
  double mean = 0;
  for (size_t i = 0; i < norm.length; ++i) mean += x[i];
  mean /= length;
  double squares = 0;
  for (size_t i = 0; i < norm.length; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const double inverse_deviation = 1 / std::sqrt(squares / length + norm.epsilon);
  for (size_t i = 0; i < norm.length; ++i) {
    auto result = static_cast<float>((x[i] - mean) * inverse_deviation);
    if (norm.scale != nullptr) result *= norm.scale[i];
    if (norm.bias != nullptr) result += norm.bias[i];
    y[i] = result;
  }
  if (norm.means != nullptr) norm.means[row] = static_cast<float>(mean);
  if (norm.inverse_deviations != nullptr)
    norm.inverse_deviations[row] = static_cast<float>(inverse_deviation);
}

}  // namespace

void layer_norm(const LayerNorm& norm, const float* x, float* y) {
  for (size_t row = 0; row < norm.rows; ++row) {
    const size_t start = row * norm.length;
    if (norm.is_centered && norm.length < 8) {
      normalize_short_row(norm, row, x + start, y + start);
    } else {
      normalize_row(norm, row, x + start, y + start);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
