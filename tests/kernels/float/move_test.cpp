#include <algorithm>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

void check_move(MoveKernel* move, bool transposes, size_t rows, size_t columns) {
  INFO(rows, " x ", columns, ", transposes ", transposes);
  const size_t from_stride = columns + 2;
  const size_t to_stride = (transposes ? rows : columns) + 1;
  const Guarded<uint32_t> from(rows == 0 ? 0 : (rows - 1) * from_stride + columns);
  // As floats these are signalling NaNs, which arithmetic would change.
  for (uint32_t i = 0; i < from.size(); ++i) from[i] = 0x7f800001 + i;
  std::vector<uint32_t> expected((transposes ? columns : rows) * to_stride);
  const Guarded to(expected);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      expected[transposes ? column * to_stride + row : row * to_stride + column] =
          from[row * from_stride + column];
    }
  }
  move(rows, columns, reinterpret_cast<float*>(from.data()), from_stride,
       reinterpret_cast<float*>(to.data()), to_stride);
  CHECK(std::equal(expected.begin(), expected.end(), to.begin()));
}

TEST_CASE("matrices of every size are copied and transposed bit for bit") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t rows : edge_lengths) {
      for (const size_t columns : edge_lengths)
        check_move(set.transpose_matrix, true, rows, columns);
      check_move(set.copy_matrix, false, 3, rows);
    }
    for (const size_t columns : {255, 256, 257}) check_move(set.copy_matrix, false, 3, columns);
  });
}

}  // namespace
}  // namespace fourlane::test
