#include "kernels/portable/ml/svm.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

constexpr size_t lanes = lanes_of<float>;

// Large coefficients of both signs nearly cancel, so the sum is in float64.
[[gnu::noinline]] double dot(const float* a, const float* b, size_t first, size_t last) {
  Vector<double> sums[2] = {};
  for (; first + lanes <= last; first += lanes) {
    const Vector<float> products = load<float>(a + first) * load<float>(b + first);
    sums[0] += Vector<double>{products[0], products[1]};
    sums[1] += Vector<double>{products[2], products[3]};
  }
  sums[0] += sums[1];
  double sum = sums[0][0] + sums[0][1];
  for (; first < last; ++first) sum += a[first] * b[first];
  return sum;
}

}  // namespace

void squared_distances(const float* x, size_t features, const float* points, size_t blocks,
                       float* distances) {
  constexpr size_t vectors = points_per_block / lanes;
  for (; blocks > 0; --blocks, distances += points_per_block) {
    Vector<float> sums[vectors] = {};
    for (size_t feature = 0; feature < features; ++feature, points += points_per_block) {
#pragma GCC unroll 4
      for (size_t i = 0; i < vectors; ++i) {
        const Vector<float> difference = load<float>(points + i * lanes) - x[feature];
        sums[i] += difference * difference;
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < vectors; ++i) store(distances + i * lanes, sums[i]);
  }
}

size_t decide_pairs(const PairMachines& machines, const float* kernel_values, float* decisions,
                    uint32_t* wins) {
  const auto [classes, starts, coefficients, intercepts] = machines;
  const size_t vectors = starts[classes];
  std::fill_n(wins, classes, 0);
  size_t winner = 0;
  for (size_t i = 0, pair = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j, ++pair) {
      const double decision =
          dot(coefficients + (j - 1) * vectors, kernel_values, starts[i], starts[i + 1]) +
          dot(coefficients + i * vectors, kernel_values, starts[j], starts[j + 1]) +
          intercepts[pair];
      decisions[pair] = static_cast<float>(decision);
      ++wins[decision > 0 ? i : j];
    }
    if (wins[i] > wins[winner]) winner = i;
  }
  return winner;
}

// Minimizes p' Q p over probabilities p, one class at a time. At the minimum, every element of the
// gradient Q p equals p' Q p.
void couple_pairs(const float* pairs, size_t classes, double* scratch, float* probabilities) {
  double* const q = scratch;
  double* const p = q + classes * classes;
  double* const gradient = p + classes;
  const double share = 1.0 / static_cast<double>(classes);
  std::fill_n(q, classes * classes, 0);
  for (size_t i = 0; i < classes; ++i) {
    p[i] = share;
    for (size_t j = i + 1; j < classes; ++j) {
      const double first = std::clamp<double>(*pairs++, 1e-7, 1 - 1e-7);
      const double second = 1 - first;
      q[i * classes + i] += second * second;
      q[j * classes + j] += first * first;
      q[i * classes + j] = q[j * classes + i] = -first * second;
    }
  }
  for (int round = 0; round < 100; ++round) {
    double objective = 0;
    for (size_t i = 0; i < classes; ++i) {
      double sum = 0;
      for (size_t j = 0; j < classes; ++j) sum += q[i * classes + j] * p[j];
      gradient[i] = sum;
      objective += p[i] * sum;
    }
    const auto is_off = [&](double slope) { return std::abs(slope - objective) >= 0.005 * share; };
    if (std::none_of(gradient, gradient + classes, is_off)) break;
    for (size_t i = 0; i < classes; ++i) {
      const double* const row = q + i * classes;
      const double change = (objective - gradient[i]) / row[i];
      const double rescale = 1 / (1 + change);
      objective = (objective + change * (change * row[i] + 2 * gradient[i])) * rescale * rescale;
      p[i] += change;
      for (size_t j = 0; j < classes; ++j) {
        gradient[j] = (gradient[j] + change * row[j]) * rescale;
        p[j] *= rescale;
      }
    }
  }
  // A NaN among the pairs has ended the first round, and must show.
  for (size_t i = 0; i < classes; ++i)
    probabilities[i] = static_cast<float>(std::isnan(gradient[i]) ? gradient[i] : p[i]);
}

}  // namespace fourlane::kernels::portable
