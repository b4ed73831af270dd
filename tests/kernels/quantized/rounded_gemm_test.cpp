#include <algorithm>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using kernels::BlockPanels;
using kernels::KernelSet;

struct Product {
  BlockPanels layout;
  size_t rows;
  size_t blocks = (layout.depth + layout.block_size - 1) / layout.block_size;
  size_t value_bytes = blocks * layout.block_size * layout.bits / 8;
  size_t zero_bytes = (blocks * layout.bits + 7) / 8;
  std::vector<uint8_t> values = random_bytes(layout.columns * value_bytes, 1);
  std::vector<uint8_t> zeros = random_bytes(layout.columns * zero_bytes, 2);
  Floats scales = random_floats(layout.columns * blocks, 3, -0.1f, 0.1f);
  Floats a = random_floats(rows * layout.depth, 4);
  Floats bias = random_floats(layout.columns, 5);
  Floats residual = random_floats(rows * layout.columns, 6);
  kernels::Clamp clamp = {};

  double weight(size_t k, size_t column) const {
    const auto unpacked = [&](const uint8_t* row, size_t i) {
      return layout.bits == 8 ? row[i] : row[i / 2] >> (i % 2 * 4) & 15;
    };
    const size_t block = k / layout.block_size;
    const int zero = layout.has_zero_points ? unpacked(&zeros[column * zero_bytes], block)
                                            : 1 << (layout.bits - 1);
    return (unpacked(&values[column * value_bytes], k) - zero) *
           double{scales[column * blocks + block]};
  }

  // The nearest of 255 even steps that span the group of `k`.
  double rounded(size_t row, size_t k) const {
    const size_t first = k / layout.group_size() * layout.group_size();
    const float* const x = &a[row * layout.depth];
    float peak = 0;
    for (size_t i = first; i < std::min(first + layout.group_size(), layout.depth); ++i)
      peak = std::max(peak, std::abs(x[i]));
    return peak == 0 ? 0 : std::nearbyint(x[k] * double{127 / peak}) * peak / 127;
  }

  Doubles plain() const {
    Doubles c;
    for (size_t row = 0; row < rows; ++row) {
      for (size_t n = 0; n < layout.columns; ++n) {
        double sum = double{bias[n]} + residual[c.size()];
        for (size_t k = 0; k < layout.depth; ++k) sum += rounded(row, k) * weight(k, n);
        c.push_back(std::clamp<double>(sum, clamp.low, clamp.high));
      }
    }
    return c;
  }

  Floats run(const KernelSet& set) const {
    const Guarded given_values(values), given_zeros(zeros);
    const Guarded given_scales(scales), given_a(a), given_bias(bias), given_residual(residual);
    kernels::BlockWeights weights{layout.depth, layout.columns, layout.bits, layout.block_size};
    weights.values = given_values.data();
    weights.scales = given_scales.data();
    if (layout.has_zero_points) weights.packed_zero_points = given_zeros.data();
    const size_t width = BlockPanels::columns_in_panel(set.panel_width);
    const size_t padded = (layout.columns + width - 1) / width * width;
    const Guarded<std::byte> scratch(static_cast<size_t>(layout.scratch_bytes(set.panel_width)));
    const Guarded<std::byte> panels(static_cast<size_t>(padded * layout.column_bytes()));
    const Guarded<std::byte> rounded_a(static_cast<size_t>(rows * layout.row_bytes()));
    const Guarded c(rows * layout.columns);
    full_only(set).pack_blocks(layout, weights, panels.data());
    full_only(set).round_rows(layout, rows, given_a.data(), rounded_a.data());
    full_only(set).rounded_gemm(
        layout,
        {.rows = rows, .columns = layout.columns, .c_stride = layout.columns, .clamp = clamp},
        rounded_a.data(), panels.data(), scratch.data(), given_bias.data(), given_residual.data(),
        c.data());
    return {c.begin(), c.end()};
  }
};

// Calls check(set, layout) for each form of the kernel, with a layout that lacks its sizes.
template <class Check>
void for_each_form(Check check) {
  for_each_kernel_set([&](const KernelSet& set) {
    for (const kernels::ByteDot dot : dots_of(set)) {
      for (const size_t bits : {4, 8}) {
        for (const bool has_zero_points : {false, true}) {
          INFO(bits, " bits by dot ", static_cast<int>(dot), ", zero points: ", has_zero_points);
          check(set, BlockPanels{96, 5, bits, 32, has_zero_points, dot});
        }
      }
    }
  });
}

Tolerance tolerance_for(const BlockPanels& layout) {
  return {layout.bits == 4 ? 1e-5 : 2e-4, 1e-6};
}

TEST_CASE("a rounded product is that of the rounded rows") {
  size_t round = 0;
  for_each_form([&](const KernelSet& set, BlockPanels layout) {
    for (const size_t block_size : {16, 32, 64, 256}) {
      for (const size_t depth : {1, 16, 45, 131}) {
        layout.block_size = block_size;
        layout.depth = depth;
        layout.columns = ++round % 37 + 1;
        Product product{layout, round % 11 + 1};
        if (round % 3 == 0) product.clamp = {-0.5f, 2};
        INFO(product.rows, "x", depth, "x", layout.columns, " in blocks of ", block_size);
        CHECK_CLOSE(product.run(set), product.plain(), tolerance_for(layout));
      }
    }
  });
}

TEST_CASE("a rounded product's integer sums do not overflow at their largest") {
  for_each_form([](const KernelSet& set, const BlockPanels& layout) {
    for (const uint8_t value : {0, 255}) {
      for (const float x : {-1.0f, 1.0f}) {
        Product product{layout, 5};
        std::ranges::fill(product.values, value);
        std::ranges::fill(product.zeros, static_cast<uint8_t>(~value));
        std::ranges::fill(product.scales, 0.01f);
        std::ranges::fill(product.a, x);
        CHECK_CLOSE(product.run(set), product.plain(), tolerance_for(layout));
      }
    }
  });
}

TEST_CASE("rounding keeps zeros, and a NaN or an infinity spoils its own row alone") {
  for_each_form([](const KernelSet& set, const BlockPanels& layout) {
    for (const float spoiler : {not_a_number, infinity, -infinity}) {
      Product product{layout, 6};
      std::fill_n(product.a.begin(), 64, 0.0f);
      Doubles expected = product.plain();
      for (const size_t row : {2, 5}) {
        product.a[row * layout.depth + 13 * row] = spoiler;
        std::fill_n(&expected[row * layout.columns], layout.columns, not_a_number);
      }
      CHECK_CLOSE(product.run(set), expected, tolerance_for(layout));
    }
  });
}

}  // namespace
}  // namespace fourlane::test
