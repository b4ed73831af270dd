#include <cmath>
#include <utility>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

TEST_CASE("an update matches float64 for each optimizer and length") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    const kernels::Update u{0.1f, 0.5f, 0.01f, 0.9f, 0.2f, 0.99f, 0.03f, 0.97f, 1.5f, 0.001f};
    for (const size_t count : edge_lengths) {
      for (const int moments : {0, 1, 2}) {
        const Guarded gradients(random_floats(count, 1));
        const Guarded weights(random_floats(count, 2));
        const Guarded means(random_floats(count, 3));
        const Guarded squares(random_floats(count, 4, 0, 1));
        Doubles expected[] = {to_doubles(weights), to_doubles(means), to_doubles(squares)};
        double norm = 0;
        for (size_t i = 0; i < count; ++i) {
          const double g = double{u.gradient_scale} * gradients[i] + double{u.decay} * weights[i];
          double change = g;
          if (moments > 0) change = expected[1][i] = u.momentum * expected[1][i] + u.gain * g;
          if (moments > 1) {
            expected[2][i] = u.square_momentum * expected[2][i] + u.square_gain * g * g;
            change /= u.root_scale * std::sqrt(expected[2][i]) + u.epsilon;
          }
          expected[0][i] = u.shrink * expected[0][i] - u.rate * change;
          norm += double{gradients[i]} * gradients[i];
        }
        full_only(set).update(u, count, gradients.data(), weights.data(),
                              moments > 0 ? means.data() : nullptr,
                              moments > 1 ? squares.data() : nullptr);
        CHECK_CLOSE(weights, expected[0], {1e-6});
        CHECK_CLOSE(means, expected[1], {1e-6});
        CHECK_CLOSE(squares, expected[2], {1e-6});
        CHECK_LE(std::fabs(full_only(set).sum_squares(gradients.data(), count) - norm),
                 1e-6 * norm);
      }
    }
  });
}

TEST_CASE("moments that fade become 0, and never subnormal") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    float values[] = {0, 1, 1e-30f, 1e-35f};
    full_only(set).update({1, 1, 0, 0.5f, 1, 0.5f, 1, 1, 1, 1}, 1, values, values + 1, values + 2,
                          values + 3);
    CHECK_CLOSE(values, {0, 1, 0, 0});
  });
}

TEST_CASE("the taps of a window's gradient match plain loops") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    for (const size_t width : edge_lengths) {
      const Guarded a(random_floats(2 * width, 1));
      const Guarded x(random_floats(3 * width, 2));
      const Guarded sums(random_floats(width, 3));
      const Guarded left(random_floats(2 * width, 4));
      const Guarded dx(random_floats(3 * width, 5));
      Doubles expected[] = {to_doubles(sums), to_doubles(left), to_doubles(dx)};
      for (size_t i = 0; i < 2 * width; ++i) {
        const size_t at = i + i / width * width;
        expected[0][i % width] += double{a[i]} * x[at];
        if (x[at] >= a[i]) expected[2][at] += std::exchange(expected[1][i], 0);
      }
      set.add_products({2, width, width, 2 * width, 0}, a.data(), x.data(), sums.data());
      full_only(set).route_maxima({2, width, width, 0, 2 * width}, x.data(), a.data(), left.data(),
                                  dx.data());
      CHECK_CLOSE(sums, expected[0], {1e-6});
      CHECK_CLOSE(left, expected[1]);
      CHECK_CLOSE(dx, expected[2], {1e-6});
    }
  });
}

}  // namespace
}  // namespace fourlane::test
