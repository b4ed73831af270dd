#include <tuple>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

enum class Zeros : uint8_t { middle, packed, floats };

void check_blocks(const kernels::KernelSet& set, kernels::BlockWeights weights, Zeros zeros) {
  const auto [depth, columns, bits, block_size] =
      std::tuple(weights.depth, weights.columns, weights.bits, weights.block_size);
  const size_t blocks = (depth + block_size - 1) / block_size;
  const size_t row_bytes = blocks * block_size * bits / 8;
  const size_t zero_bytes = (blocks * bits + 7) / 8;
  const Guarded<uint8_t> values(random_bytes(columns * row_bytes, 1));
  const Guarded<uint8_t> packed_zero_points(random_bytes(columns * zero_bytes, 2));
  const Guarded scales(random_floats(columns * blocks, 3, -0.1f, 0.1f));
  const Guarded float_zero_points(random_floats(columns * blocks, 4, 0, 15));
  weights.values = values.data();
  weights.scales = scales.data();
  if (zeros == Zeros::packed) weights.packed_zero_points = packed_zero_points.data();
  if (zeros == Zeros::floats) weights.float_zero_points = float_zero_points.data();
  const auto unpacked = [bits = bits](const uint8_t* row, size_t i) {
    return bits == 8 ? row[i] : row[i / 2] >> (i % 2 * 4) & 15;
  };

  // The first column is left out.
  const size_t count = columns - 1;
  const Guarded a(random_floats(depth, 5));
  Doubles expected(count);
  for (size_t n = 1; n < columns; ++n) {
    for (size_t k = 0; k < depth; ++k) {
      const size_t block = k / block_size;
      const double zero = zeros == Zeros::floats ? double{float_zero_points[n * blocks + block]}
                          : zeros == Zeros::packed
                              ? unpacked(&packed_zero_points[n * zero_bytes], block)
                              : 1 << (bits - 1);
      expected[n - 1] +=
          a[k] * (unpacked(&values[n * row_bytes], k) - zero) * scales[n * blocks + block];
    }
  }
  const Tolerance tolerance{bits == 4 ? 1e-5 : 2e-4, 1e-6};

  const Guarded prepared(static_cast<size_t>(kernels::prepared_row_floats(depth)));
  const Guarded c(count);
  set.prepare_row(weights, a.data(), prepared.data());
  set.block_row(weights, 1, count, prepared.data(), c.data());
  CHECK_CLOSE(c, expected, tolerance);

  const Guarded panels((count + set.panel_width - 1) / set.panel_width * set.panel_width * depth);
  const Guarded from_panels(count);
  set.expand_blocks(weights, 1, count, panels.data());
  set.gemm({1, count, depth, depth, count}, a.data(), panels.data(), nullptr, nullptr,
           from_panels.data());
  CHECK_CLOSE(from_panels, expected, tolerance);
}

TEST_CASE("weights in blocks give the product of what they stand for") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    size_t columns = 1;
    for (const size_t bits : {4, 8}) {
      for (const size_t block_size : {16, 32, 64, 256}) {
        for (const size_t depth : {1, 16, 45, 96, 131}) {
          for (const Zeros zeros : {Zeros::middle, Zeros::packed, Zeros::floats}) {
            columns = columns % 19 + 1;
            INFO(depth, "x", columns + 1, " in ", bits, " bits by ", block_size, ", zeros ",
                 static_cast<int>(zeros));
            check_blocks(set, {depth, columns + 1, bits, block_size}, zeros);
          }
        }
      }
    }
  });
}

}  // namespace
}  // namespace fourlane::test
