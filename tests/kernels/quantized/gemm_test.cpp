#include <algorithm>
#include <cmath>
#include <string_view>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using kernels::ByteDot;
using kernels::KernelSet;
using kernels::QuantizedEpilogue;
using Bytes = std::vector<uint8_t>;
using Sums = std::vector<int32_t>;

int32_t value_of(uint8_t byte, bool is_signed) {
  return is_signed && byte > 127 ? byte - 256 : byte;
}

struct Product {
  size_t rows, columns, depth;
  Bytes a, b;
  bool a_is_signed = false, b_is_signed = true;
  int32_t zero_point = 0;
  Sums weight_zero_points;

  Sums plain() const {
    Sums sums(rows * columns);
    for (size_t i = 0; i < sums.size(); ++i) {
      const size_t n = i % columns;
      const int32_t middle =
          (b_is_signed ? 0 : 128) + (weight_zero_points.empty() ? 0 : weight_zero_points[n]);
      for (size_t k = 0; k < depth; ++k)
        sums[i] += (value_of(a[i / columns * depth + k], a_is_signed) - zero_point) *
                   (value_of(b[k * columns + n], b_is_signed) - middle);
    }
    return sums;
  }

  // `dot` becomes the one that the packing chose.
  template <class Element>
  std::vector<Element> run(const KernelSet& set, ByteDot& dot,
                           const QuantizedEpilogue& epilogue = {}) const {
    const Guarded<uint8_t> left(a);
    const Guarded<uint8_t> right(b);
    kernels::QuantizedPacking packing{{depth, columns, columns, 1}, 1, 0, b_is_signed, dot};
    const Guarded<uint64_t> packed(
        static_cast<size_t>(set.measure_quantized(packing, right.data()) + 7) / 8);
    dot = packing.dot;
    set.pack_quantized(packing, right.data(), reinterpret_cast<std::byte*>(packed.data()));
    const Guarded<int32_t> scratch(rows * static_cast<size_t>(kernels::quantized_row_bytes(depth)) /
                                   4);
    const Guarded<int32_t> zeros(weight_zero_points);
    const Guarded<Element> c(rows * columns);
    set.quantized_gemm({{rows, columns, depth, depth, columns},
                        0,
                        zero_point,
                        a_is_signed,
                        weight_zero_points.empty() ? nullptr : zeros.data()},
                       left.data(), reinterpret_cast<const std::byte*>(packed.data()), epilogue,
                       reinterpret_cast<std::byte*>(scratch.data()), c.data());
    return {c.begin(), c.end()};
  }
};

// Mostly small, as trained weights are, so that few pairs spill.
Bytes trained_weights(size_t count, bool is_signed) {
  Bytes weights = random_bytes(count, 2);
  for (size_t i = 0; i < count; ++i) {
    const int32_t value = value_of(weights[i], true) / (i % 7 == 0 ? 1 : 4);
    weights[i] = static_cast<uint8_t>(value + (is_signed ? 0 : 128));
  }
  return weights;
}

TEST_CASE("sums of quantized products are exact for every shape, sign and kind of host") {
  for_each_kernel_set([](const KernelSet& set) {
    size_t iteration = 0;
    for (const size_t columns : {1, 7, 8, 17, 40, 290}) {
      for (const size_t depth : {0, 1, 3, 4, 15, 16, 33, 70}) {
        const size_t rows = columns == 290 ? 18 : iteration % 11 + 1;
        Product product{rows,
                        columns,
                        depth,
                        random_bytes(rows * depth, 1),
                        {},
                        iteration % 2 == 1,
                        iteration / 2 % 2 == 1};
        product.b = iteration % 5 == 0 ? random_bytes(depth * columns, 3)
                                       : trained_weights(depth * columns, product.b_is_signed);
        product.zero_point = value_of(static_cast<uint8_t>(iteration * 37), product.a_is_signed);
        for (size_t n = 0; iteration % 3 != 0 && n < columns; ++n)
          product.weight_zero_points.push_back(static_cast<int32_t>(n * 29 % 256) - 128);
        ++iteration;
        const Sums expected = product.plain();
        for (ByteDot dot : dots_of(set)) {
          INFO(rows, "x", depth, "x", columns, " by ", static_cast<int>(dot));
          CHECK(product.run<int32_t>(set, dot) == expected);
        }
      }
    }
  });
}

TEST_CASE("Winograd's sums are exact at their largest") {
  for_each_kernel_set([](const KernelSet& set) {
    const kernels::QuantizedBand band{1, 2, 1024, 3};
    const Guarded<uint8_t> image(Bytes(4 * 4 * band.inputs, 255));
    const Guarded<int8_t> filters(std::vector<int8_t>(band.outputs * band.inputs * 9, -128));
    const Guarded<int32_t> packed(
        static_cast<size_t>(kernels::quantized_filter_bytes(band.outputs, band.inputs)) / 4);
    const Guarded<int32_t> scratch(static_cast<size_t>(kernels::quantized_band_bytes(band)) / 4);
    const Guarded<int32_t> c(6);
    auto* const panels = reinterpret_cast<std::byte*>(packed.data());
    set.pack_quantized_filters(band.outputs, band.inputs, filters.data(), panels);
    set.quantized_winograd(band, image.data(), panels, {},
                           reinterpret_cast<std::byte*>(scratch.data()), c.data());
    CHECK(Sums(c.begin(), c.end()) == Sums(6, 1024 * 9 * 255 * -128));
  });
}

TEST_CASE("no pair of extreme weights saturates") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const auto& [first, second] : {std::pair{127, 127},
                                        {-128, -128},
                                        {127, 2},
                                        {-1, -128},
                                        {64, 64},
                                        {65, 64},
                                        {127, -128}}) {
      Product product{5, 16, 64, Bytes(5 * 64, 255), Bytes(64 * 16, 1)};
      for (size_t n = 0; n < 16; ++n) {
        product.b[(8 + n % 2 * 2) * 16 + n] = static_cast<uint8_t>(first);
        product.b[(9 + n % 2 * 2) * 16 + n] = static_cast<uint8_t>(second);
      }
      for (const ByteDot asked : dots_of(set)) {
        ByteDot used = asked;
        CHECK(product.run<int32_t>(set, used) == product.plain());
        CHECK(used == asked);
      }
    }
    // Where every pair would spill, the bytes are widened instead.
    const Product worst{4, 16, 64, Bytes(4 * 64, 255), Bytes(64 * 16, 128)};
    for (ByteDot dot : dots_of(set)) {
      CHECK(worst.run<int32_t>(set, dot) == Sums(4 * 16, 64 * 255 * -128));
      CHECK(dot != ByteDot::unsigned_pairs);
    }
  });
}

TEST_CASE("the epilogue gives floats or quantized values") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t columns : {1, 5, 16, 21}) {
      const size_t count = 6 * columns;
      const Product product{
          6, columns, 9, random_bytes(54, 1), trained_weights(9 * columns, true), false, true, 120};
      const Guarded<int32_t> offsets(Sums(columns, -777));
      const Guarded scales(random_floats(columns, 4, 0.005f, 0.02f));
      const Guarded bias(random_floats(columns, 5));
      const Guarded residual(random_floats(count, 6));
      const Sums sums = product.plain();
      Floats floats;
      Bytes quantized;
      for (size_t i = 0; i < count; ++i) {
        const volatile float scaled = static_cast<float>(sums[i] - 777) * scales[i % columns];
        const float value = scaled + bias[i % columns];
        floats.push_back(std::clamp(value + residual[i], -50.0f, 40.0f));
        quantized.push_back(static_cast<uint8_t>(
            static_cast<int>(std::min(std::nearbyint(std::max(value, -50.0f)) + 101, 127.0f))));
      }
      ByteDot dot = set.byte_dot();
      CHECK(product.run<float>(set, dot,
                               {QuantizedEpilogue::Kind::floats,
                                offsets.data(),
                                scales.data(),
                                bias.data(),
                                residual.data(),
                                {-50, 40}}) == floats);
      CHECK(product.run<uint8_t>(set, dot,
                                 {QuantizedEpilogue::Kind::quantized,
                                  offsets.data(),
                                  scales.data(),
                                  bias.data(),
                                  nullptr,
                                  {-50, 40},
                                  101,
                                  true}) == quantized);
    }
  });
}

TEST_CASE("the probe tells the hosts apart, and trusts none that is inexact") {
  enum class Pair : uint8_t { exact, saturating, wrapping };
  const auto host = [](bool is_signed, Pair pair) {
    return [=](int data, int weight) {
      const int sum = 2 * value_of(static_cast<uint8_t>(data), is_signed) * weight;
      return 2 * (pair == Pair::exact        ? sum
                  : pair == Pair::saturating ? std::clamp(sum, -32768, 32767)
                                             : static_cast<int16_t>(sum));
    };
  };
  const auto x86 = host(false, Pair::saturating);
  const auto arm = host(true, Pair::wrapping);
  using kernels::classify_byte_dot;
  CHECK(classify_byte_dot(x86, x86) == ByteDot::unsigned_pairs);
  CHECK(classify_byte_dot(host(false, Pair::exact), x86) == ByteDot::unsigned_quads);
  CHECK(classify_byte_dot(host(true, Pair::exact), arm) == ByteDot::signed_quads);
  CHECK(classify_byte_dot(arm, arm) == ByteDot::none);
  CHECK(classify_byte_dot(host(true, Pair::saturating), host(true, Pair::saturating)) ==
        ByteDot::none);
}

TEST_CASE("quantize and dequantize round ties to even, and saturate") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const size_t count : edge_lengths) {
      for (const kernels::Quantization quantization :
           {kernels::Quantization{0.5f, 7, false}, {0.5f, -101, true}}) {
        Floats floats = random_floats(count, 1, -600, 600);
        for (float& value : floats) value = std::round(value) / 4;
        const Guarded x(floats);
        const Guarded<uint8_t> quantized(count);
        const Guarded y(count);
        set.quantize(quantization, {}, x.data(), quantized.data(), count);
        set.dequantize(quantization, quantized.data(), y.data(), count);
        const double least = (quantization.is_signed ? -128 : 0) - quantization.zero_point;
        Doubles expected;
        for (const float value : floats)
          expected.push_back(std::clamp(std::nearbyint(value * 2.0), least, least + 255) / 2);
        CHECK_CLOSE(y, expected);
      }
    }
  });
}

}  // namespace
}  // namespace fourlane::test
