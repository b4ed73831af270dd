#include <algorithm>
#include <cmath>

#include "kernels/host.h"
#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

size_t packed_size(const KernelSet& set, const Packing& packing) {
  const size_t panels = (packing.columns + set.panel_width - 1) / set.panel_width;
  return panels * set.panel_width * packing.taps * packing.depth;
}

void check_pack(const KernelSet& set, const Packing& shape) {
  INFO(shape.depth, " x ", shape.columns, ", taps ", shape.taps, ", stride ", shape.depth_stride);
  const Guarded from(random_floats(shape.taps * shape.depth * shape.columns, 1));
  const Guarded panels(packed_size(set, shape));
  set.pack(shape, from.data(), panels.data());
  Doubles expected;
  for (size_t first = 0; first < shape.columns; first += set.panel_width) {
    for (size_t k = 0; k < shape.taps * shape.depth; ++k) {
      const size_t row = k / shape.depth * shape.tap_stride + k % shape.depth * shape.depth_stride;
      for (size_t n = first; n < first + set.panel_width; ++n) {
        expected.push_back(n < shape.columns ? from[row + n * shape.column_stride] : 0);
      }
    }
  }
  CHECK_CLOSE(panels, expected);
}

size_t a_index(const Gemm& shape, size_t row, size_t tap, size_t k) {
  row += shape.first_row;
  return row / shape.line_length * shape.line_stride + row % shape.line_length * shape.a_stride +
         (shape.tap_offsets != nullptr ? shape.tap_offsets[tap] : 0) + k;
}

// `first_a`, if it is not 0, replaces the first element of A.
void check_gemm(const KernelSet& set, const Gemm& shape, bool with_addends, float first_a = 0) {
  INFO(shape.rows, " x ", shape.depth, " x ", shape.columns, ", addends ", with_addends);
  const size_t depth = shape.taps * shape.depth;
  const size_t a_size =
      shape.rows == 0 ? 0 : a_index(shape, shape.rows - 1, shape.taps - 1, shape.depth);
  const Guarded a(random_floats(a_size, 1));
  if (first_a != 0) a[0] = first_a;
  const Floats b = random_floats(depth * shape.columns, 2);
  const Guarded bias(random_floats(shape.columns, 3));
  const Guarded residual(random_floats(shape.rows * shape.c_stride, 4));
  const Packing packing{depth, shape.columns, shape.columns, 1};
  const Guarded panels(packed_size(set, packing));
  set.pack(packing, b.data(), panels.data());

  Doubles expected(residual.size(), untouched);
  for (size_t row = 0; row < shape.rows; ++row) {
    for (size_t n = 0; n < shape.columns; ++n) {
      const size_t at = row * shape.c_stride + n;
      double sum = with_addends ? double{bias[n]} + residual[at] : 0;
      for (size_t k = 0; k < depth; ++k) {
        sum += double{a[a_index(shape, row, k / shape.depth, k % shape.depth)]} *
               b[k * shape.columns + n];
      }
      expected[at] = std::clamp<double>(sum, shape.clamp.low, shape.clamp.high);
    }
  }
  for (const int variant : {0, 1, 2}) {
    CAPTURE(variant);
    kernels::host_fits_twelve_sums = variant == 1;
    Gemm tiled = shape;
    tiled.tile = variant == 2 ? Tile::by_lane : Tile::broadcast;
    const Guarded c(residual.size());
    set.gemm(tiled, a.data(), panels.data(), with_addends ? bias.data() : nullptr,
             with_addends ? residual.data() : nullptr, c.data());
    CHECK_CLOSE(c, expected, {2e-7 * static_cast<double>(depth + 2)});
  }
}

TEST_CASE("pack lays out zero-padded panels from rows, columns and taps") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t columns : edge_lengths) {
      for (const size_t depth : {0, 1, 7, 8, 35}) {
        check_pack(set, {depth, columns, columns, 1});
        check_pack(set, {depth, columns, 1, depth});
        check_pack(set, {depth, columns, 3, 3 * depth, 3, 1});
      }
    }
  });
}

TEST_CASE("gemm matches float64 at every tile edge") {
  for_each_kernel_set([](const KernelSet& set) {
    for (size_t rows = 0; rows <= 14; ++rows) {
      for (const size_t columns : edge_lengths) {
        check_gemm(set, {rows, columns, 5, 5, columns}, false);
        Gemm strided{rows, columns, 3, 7, columns + 3};
        strided.clamp = {-0.5f, 0.75f};
        check_gemm(set, strided, true);
      }
    }
  });
}

TEST_CASE("gemm takes any depth, and more rows than one chunk") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t depth : edge_lengths) {
      for (const size_t rows : {1, 2, 7}) check_gemm(set, {rows, 19, depth, depth, 19}, true);
    }
    for (const size_t rows : {127, 129, 193, 194, 385, 771}) {
      check_gemm(set, {rows, 17, 2, 2, 17}, true);
    }
    check_gemm(set, {131, 3, 1100, 1100, 3}, true);
    // Several chunks of columns, which are fetched ahead.
    for (const size_t rows : {5, 6, 7}) check_gemm(set, {rows, 99, 1100, 1100, 99}, true);
  });
}

TEST_CASE("gemm reads the rows of a convolution in place") {
  static constexpr size_t offsets[] = {0, 50, 103};
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t lines : {1, 2, 5, 70}) {
      for (const size_t line_length : {1, 3, 7}) {
        Gemm shape{lines * line_length, 18, 6, 4, 20, line_length, 50, 3, offsets};
        check_gemm(set, shape, true);
        shape.first_row = 11;
        check_gemm(set, shape, true);
      }
    }
  });
}

TEST_CASE("gemm keeps NaN and infinity to their own row, through the clamp too") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const float special : {not_a_number, infinity}) {
      for (const size_t rows : {1, 2, 13}) {
        Gemm shape{rows, 35, 4, 4, 35};
        check_gemm(set, shape, false, special);
        shape.clamp = {0, 6};
        check_gemm(set, shape, true, special);
      }
    }
  });
}

}  // namespace
}  // namespace fourlane::test
