#include "kernels/portable/matrix.h"

#include <algorithm>

#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

using namespace kernels::portable;

// Floats get small whole numbers, so that their sums are exact. Integers get any, and wrap.
template <class Number>
std::vector<Number> random_numbers(size_t count, uint32_t seed) {
  const uint64_t spread = std::is_integral_v<Number> ? 0x9e3779b97f4a7c15 : 1;
  std::vector<Number> numbers;
  for (const uint8_t byte : random_bytes(count, seed))
    numbers.push_back(static_cast<Number>(byte * spread));
  return numbers;
}

template <class Number>
void check_product(MultiplyKernel* multiply, const MatrixProduct& shape) {
  INFO(shape.rows, "x", shape.depth, "x", shape.columns, " of ", sizeof(Number), " bytes");
  const Guarded a(random_numbers<Number>((shape.rows - 1) * shape.a_stride + shape.depth, 1));
  const Guarded b(random_numbers<Number>((shape.depth - 1) * shape.b_stride + shape.columns, 2));
  std::vector expected =
      random_numbers<Number>((shape.rows - 1) * shape.c_stride + shape.columns, 3);
  const Guarded c(expected);
  for (size_t row = 0; row < shape.rows; ++row) {
    for (size_t column = 0; column < shape.columns; ++column) {
      Number sum = 0;
      for (size_t k = 0; k < shape.depth; ++k)
        sum += a[row * shape.a_stride + k] * b[k * shape.b_stride + column];
      expected[row * shape.c_stride + column] = sum;
    }
  }
  multiply(shape, a.data(), b.data(), c.data());
  CHECK(std::equal(c.begin(), c.end(), expected.begin()));
}

TEST_CASE("products in place are exact for every type, at the edges of tiles and bands") {
  for (const size_t rows : {1, 3, 4, 6, 69}) {
    for (const size_t columns : {1, 2, 3, 4, 7, 8, 15, 16, 35}) {
      for (const size_t depth : {1, 9, 33}) {
        const size_t gap = rows % 2 * 3;
        const MatrixProduct shape{rows, columns, depth, depth + gap, columns + gap, columns + gap};
        check_product<float>(multiply_narrow<float>, shape);
        check_product<uint32_t>(multiply_narrow<uint32_t>, shape);
        check_product<double>(multiply_matrices<double>, shape);
        check_product<uint32_t>(multiply_matrices<uint32_t>, shape);
        check_product<uint64_t>(multiply_matrices<uint64_t>, shape);
      }
    }
  }
}

TEST_CASE("products of int64 are exact on both sides of the range of int32") {
  // Four terms of 23,170 squared just fit.
  for (const int64_t magnitude : {3, 16383, 23170, 23171, 32768}) {
    constexpr MatrixProduct shape{5, 9, 4, 4, 9, 9};
    std::vector<int64_t> a(shape.rows * shape.depth, magnitude);
    std::fill_n(a.begin(), shape.depth, -magnitude);
    const std::vector<int64_t> b(shape.depth * shape.columns, -magnitude);
    std::vector<int64_t> c(shape.rows * shape.columns);
    std::vector<int64_t> expected(c.size(), -4 * magnitude * magnitude);
    std::fill_n(expected.begin(), shape.columns, 4 * magnitude * magnitude);
    multiply_matrices<uint64_t>(shape, a.data(), b.data(), c.data());
    CHECK(c == expected);
  }
}

}  // namespace
}  // namespace fourlane::test
