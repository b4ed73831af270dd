#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

TEST_CASE("mix_rows matches float64 at every width, and gives zeros for no rows") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    const uint32_t rows[] = {2, 0, 2};
    const double weights[] = {0.25, -1.5, 3};
    for (const size_t width : edge_lengths) {
      const Guarded x(random_floats(3 * width, 1));
      const Guarded y(width);
      Doubles expected;
      for (size_t i = 0; i < width; ++i) expected.push_back(3.25 * x[2 * width + i] - 1.5 * x[i]);
      set.mix_rows(3, rows, weights, x.data(), width, y.data());
      CHECK_CLOSE(y, expected, {1e-6});
      set.mix_rows(0, rows, weights, x.data(), width, y.data());
      CHECK_CLOSE(y, Doubles(width));
    }
  });
}

}  // namespace
}  // namespace fourlane::test
