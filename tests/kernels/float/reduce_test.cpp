#include <algorithm>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

void check_reductions(const KernelSet& set, const AxisView& view, const Floats& values) {
  INFO(view.outer, " x ", view.length, " x ", view.inner);
  Doubles sums, means, products, peaks, troughs;
  for (size_t at = 0; at < view.outer * view.inner; ++at) {
    double sum = 0, product = 1, peak = -infinity, trough = infinity;
    for (size_t i = 0; i < view.length; ++i) {
      const double x = values[(at / view.inner * view.length + i) * view.inner + at % view.inner];
      sum += x;
      product *= x;
      if (std::isnan(x) || x > peak) peak = x;
      if (std::isnan(x) || x < trough) trough = x;
    }
    sums.push_back(sum);
    means.push_back(sum / static_cast<double>(view.length));
    products.push_back(product);
    peaks.push_back(peak);
    troughs.push_back(trough);
  }
  const Guarded x(values);
  const auto reduced = [&](Reduction reduction) {
    const Guarded y(sums.size());
    set.reduce(reduction, view, x.data(), y.data());
    return Floats(y.begin(), y.end());
  };
  CHECK_CLOSE(reduced(Reduction::sum), sums, {0, 1e-6});
  CHECK_CLOSE(reduced(Reduction::mean), means, {0, 1e-6});
  CHECK_CLOSE(reduced(Reduction::product), products, {0, 6e-8 * static_cast<double>(view.length)});
  CHECK_CLOSE(reduced(Reduction::max), peaks);
  CHECK_CLOSE(reduced(Reduction::min), troughs);
}

TEST_CASE("reductions match float64 along rows and columns of every length") {
  for_each_kernel_set([](const KernelSet& set) {
    const auto check = [&](const AxisView& view) {
      // Of one sign, so that nothing cancels, and near 1 in size, so that products stay finite.
      const size_t count = view.outer * view.length * view.inner;
      check_reductions(set, view, random_floats(count, 1, 0.9f, 1.1f));
      check_reductions(set, view, random_floats(count, 2, -1.1f, -0.9f));
    };
    for (const size_t n : edge_lengths) {
      check({3, n, 1});
      check({2, n, 5});
      check({2, 3, n});
    }
    for (const size_t n : {255, 256, 257, 1025, 4100}) {
      check({2, n, 1});
      check({1, n, 3});
      check({2, 3, n});
    }
  });
}

TEST_CASE("a NaN or an infinity counts wherever it lies on the axis") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const float special : {not_a_number, infinity, -infinity}) {
      for (size_t at = 0; at < 45; ++at) {
        Floats values = random_floats(45, 1, 0.9f, 1.1f);
        values[at] = special;
        check_reductions(set, {1, 45, 1}, values);
        check_reductions(set, {1, 5, 9}, values);
      }
    }
  });
}

TEST_CASE("a sum of a million terms does not drift") {
  const Floats x(1 << 20, 0.1f);
  for_each_kernel_set([&](const KernelSet& set) {
    for (const size_t inner : {1, 2}) {
      const Guarded y(inner);
      set.reduce(Reduction::mean, {1, x.size() / inner, inner}, x.data(), y.data());
      CHECK_CLOSE(y, Doubles(inner, 0.1f), {0, 2e-6});
    }
  });
}

}  // namespace
}  // namespace fourlane::test
