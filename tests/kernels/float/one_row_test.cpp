#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

TEST_CASE("one row meets a matrix along its rows and down its columns") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    for (const size_t width : edge_lengths) {
      for (const size_t rows : {1, 4, 11}) {
        const size_t stride = width + 3;
        const Guarded matrix(random_floats((rows - 1) * stride + width, 1));
        const Guarded across(random_floats(width, 2));
        const Guarded down(random_floats(rows, 3));
        const Guarded dots(rows);
        const Guarded sums(Floats(width, 1));
        Doubles expected_dots(rows);
        Doubles expected_sums(width, 1);
        for (size_t i = 0; i < rows * width; ++i) {
          const double element = matrix[i / width * stride + i % width];
          expected_dots[i / width] += element * across[i % width];
          expected_sums[i % width] += element * down[i / width];
        }
        set.dot_rows(rows, width, across.data(), matrix.data(), stride, dots.data());
        set.weigh_rows(rows, width, down.data(), matrix.data(), stride, sums.data());
        CHECK_CLOSE(dots, expected_dots, {3e-6});
        CHECK_CLOSE(sums, expected_sums, {3e-6});
      }
    }
  });
}

}  // namespace
}  // namespace fourlane::test
