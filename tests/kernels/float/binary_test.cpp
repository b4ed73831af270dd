#include <algorithm>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

double apply(Binary function, double a, double b) {
  switch (function) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::divide: return a / b;
    case Binary::max: return std::isnan(b) ? b : std::max(a, b);
    case Binary::min: return std::isnan(b) ? b : std::min(a, b);
    case Binary::prelu: break;
  }
  return a < 0 ? a * b : a;
}

// Half are ordinary, and half come from a short list, so that all pairs of those meet.
Floats operand(size_t rows, size_t stride, size_t columns, uint32_t seed) {
  constexpr float specials[] = {0.0f, -0.0f, 1, -1, infinity, -infinity, not_a_number};
  Floats values = random_floats((rows - 1) * stride + columns, seed, -7, 7);
  for (float& value : values) {
    value = value < 0 ? 2 * value + 7 : specials[static_cast<size_t>(value) % 7];
  }
  return values;
}

void check_rows(const KernelSet& set, const BinaryRows& shape) {
  INFO(shape.rows, " x ", shape.columns, ", repeats ", shape.a_repeats, " ", shape.b_repeats);
  const Guarded a(operand(shape.rows, shape.a_row_stride, shape.a_repeats ? 1 : shape.columns, 1));
  const Guarded b(operand(shape.rows, shape.b_row_stride, shape.b_repeats ? 1 : shape.columns, 2));
  const size_t size = shape.rows * shape.y_row_stride;
  const auto expected = [&](auto function) {
    Doubles y(size, untouched);
    for (size_t row = 0; row < shape.rows; ++row) {
      for (size_t i = 0; i < shape.columns; ++i) {
        y[row * shape.y_row_stride + i] =
            function(a[row * shape.a_row_stride + (shape.a_repeats ? 0 : i)],
                     b[row * shape.b_row_stride + (shape.b_repeats ? 0 : i)]);
      }
    }
    return y;
  };
  for (const Binary function : {Binary::add, Binary::subtract, Binary::multiply, Binary::divide,
                                Binary::max, Binary::min, Binary::prelu}) {
    CAPTURE(function);
    const Guarded y(size);
    set.binary(function, shape, a.data(), b.data(), y.data());
    // Rounding the float64 result gives exactly the float32 one.
    CHECK_CLOSE(
        y, expected([&](float p, float q) { return static_cast<float>(apply(function, p, q)); }));
  }
}

TEST_CASE("arithmetic is exact at every length, with NaN and infinity") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t n : edge_lengths) {
      check_rows(set, {3, n, n + 1, n + 2, n + 3});
      check_rows(set, {3, n, n, 0, n});
      check_rows(set, {9, n, 1, n, n, true, false});
      check_rows(set, {9, n, n, 1, n, false, true});
    }
  });
}

TEST_CASE("arithmetic carries on across the parts of a large array") {
  for_each_kernel_set([](const KernelSet& set) {
    check_rows(set, {2, 8201, 8201, 8201, 8202});
    check_rows(set, {2, 8201, 1, 8201, 8201, true, false});
    check_rows(set, {2, 8201, 8201, 1, 8201, false, true});
    check_rows(set, {2800, 3, 3, 0, 3});
  });
}

TEST_CASE("arithmetic may write over either input") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t n : edge_lengths) {
      const Guarded a(Floats(n, 5));
      const Guarded b(Floats(n, 3));
      set.binary(Binary::subtract, {1, n, n, n, n}, a.data(), b.data(), a.data());
      set.binary(Binary::subtract, {1, n, n, n, n}, a.data(), b.data(), b.data());
      CHECK_CLOSE(a, Doubles(n, 2));
      CHECK_CLOSE(b, Doubles(n, -1));
    }
  });
}

}  // namespace
}  // namespace fourlane::test
