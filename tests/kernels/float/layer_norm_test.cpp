#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

void check_layer_norm(const KernelSet& set, size_t length, const Floats& values) {
  CAPTURE(length);
  constexpr float epsilon = 1e-5f;
  const size_t rows = values.size() / length;
  const Guarded scale(random_floats(length, 2)), bias(random_floats(length, 3));
  Doubles plain, affine, means, inverse_deviations;
  for (size_t row = 0; row < rows; ++row) {
    const auto x = std::span(values).subspan(row * length, length);
    double mean = 0, variance = 0;
    for (const float each : x) mean += each / static_cast<double>(length);
    for (const float each : x) variance += std::pow(each - mean, 2) / static_cast<double>(length);
    means.push_back(mean);
    inverse_deviations.push_back(1 / std::sqrt(variance + epsilon));
    for (size_t i = 0; i < length; ++i) {
      plain.push_back((x[i] - mean) * inverse_deviations.back());
      affine.push_back(plain.back() * scale[i] + bias[i]);
    }
  }
  const Guarded x(values);
  const Guarded y(values.size()), found_means(rows), found_deviations(rows);
  set.layer_norm({rows, length, epsilon, scale.data(), bias.data(), found_means.data(),
                  found_deviations.data()},
                 x.data(), y.data());
  CHECK_CLOSE(y, affine, {1e-6});
  CHECK_CLOSE(found_means, means, {1e-7, 1e-7});
  CHECK_CLOSE(found_deviations, inverse_deviations, {0, 1e-6});
  set.layer_norm({rows, length, epsilon}, x.data(), x.data());
  CHECK_CLOSE(x, plain, {1e-6});
}

TEST_CASE("layer_norm matches float64 at every length, even far from zero") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t length : std::span(edge_lengths).subspan(1)) {
      check_layer_norm(set, length, random_floats(3 * length, 1));
      check_layer_norm(set, length, random_floats(3 * length, 1, 9999.9f, 10000.1f));
    }
    check_layer_norm(set, 4099, random_floats(4099, 1));
  });
}

TEST_CASE("layer_norm keeps NaN and infinity to their rows, and takes a constant row") {
  for_each_kernel_set([](const KernelSet& set) {
    check_layer_norm(set, 3, {1, not_a_number, 2, 1, 2, infinity, 4, 4, 4, 1, 2, 3});
  });
}

TEST_CASE("layer_norm without centering divides by the root mean square") {
  for_each_kernel_set([](const KernelSet& set) {
    const Guarded x(Floats{1, 7, 5, 5, 5});
    set.layer_norm({.rows = 1, .length = 5, .epsilon = 0, .is_centered = false}, x.data(),
                   x.data());
    CHECK_CLOSE(x, {0.2, 1.4, 1, 1, 1}, {2e-7});
  });
}

}  // namespace
}  // namespace fourlane::test
