#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

struct Format {
  Half half;
  int fraction_bits;
  int bias;
  uint16_t infinity_bits;

  // The value of a pattern without its sign. Infinity reads as the next power of two.
  double magnitude(uint32_t bits) const {
    const auto exponent = static_cast<int>(bits >> fraction_bits);
    const uint32_t one = 1u << fraction_bits;
    return std::ldexp(bits % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr Format formats[] = {{Half::float16, 10, 15, 0x7c00}, {Half::bfloat16, 7, 127, 0x7f80}};

TEST_CASE("every half float widens exactly") {
  for (const Format& format : formats) {
    const Guarded<uint16_t> halves(0x10000);
    Doubles expected;
    for (uint32_t bits = 0; bits < halves.size(); ++bits) {
      halves[bits] = static_cast<uint16_t>(bits);
      const uint32_t rest = bits & 0x7fff;
      const double special = rest == format.infinity_bits ? infinity : not_a_number;
      const double size = rest < format.infinity_bits ? format.magnitude(rest) : special;
      expected.push_back(bits == rest ? size : -size);
    }
    for_each_kernel_set([&](const KernelSet& set) {
      const Guarded floats(halves.size());
      set.widen(format.half, halves.data(), floats.data(), halves.size());
      CHECK_CLOSE(floats, expected);
      CHECK(std::signbit(floats[0x8000]));
    });
  }
}

TEST_CASE("narrowing rounds to nearest, ties to even, around every half float") {
  for (const Format& format : formats) {
    Floats floats;
    Doubles expected;
    const auto expect = [&](float x, uint32_t bits) {
      floats.insert(floats.end(), {x, -x});
      expected.insert(expected.end(), {bits + 0.0, bits + 32768.0});
    };
    for (uint32_t bits = 0; bits < format.infinity_bits; ++bits) {
      const auto tie =
          static_cast<float>((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
      expect(static_cast<float>(format.magnitude(bits)), bits);
      expect(std::nextafter(tie, 0.0f), bits);
      expect(tie, bits + bits % 2);
      expect(std::nextafter(tie, infinity), bits + 1);
    }
    expect(0x1p-149f, 0);
    expect(FLT_MAX, format.infinity_bits);
    expect(infinity, format.infinity_bits);
    for_each_kernel_set([&](const KernelSet& set) {
      const Guarded<uint16_t> halves(floats.size());
      set.narrow(format.half, floats.data(), halves.data(), floats.size());
      CHECK_CLOSE(Floats(halves.begin(), halves.end()), expected);
    });
  }
}

TEST_CASE("a NaN of any payload narrows to NaN") {
  for_each_kernel_set([](const KernelSet& set) {
    const Guarded<uint32_t> nans({0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff,
                                  0x7f800fff, 0x7f801000, 0xffc00000});
    for (const Format& format : formats) {
      const Guarded<uint16_t> halves(nans.size());
      set.narrow(format.half, reinterpret_cast<float*>(nans.data()), halves.data(), nans.size());
      for (const uint16_t half : halves) CHECK_GT(half & 0x7fff, format.infinity_bits);
    }
  });
}

TEST_CASE("half float conversions take every length") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const Format& format : formats) {
      for (const size_t n : edge_lengths) {
        const Guarded from(n), back(n);
        const Guarded<uint16_t> halves(n);
        for (size_t i = 0; i < n; ++i) from[i] = static_cast<float>(i) - 20.5f;
        set.narrow(format.half, from.data(), halves.data(), n);
        set.widen(format.half, halves.data(), back.data(), n);
        CHECK_CLOSE(back, to_doubles(from));
      }
    }
  });
}

// A matrix of half floats in both packed forms: as half floats, and as float32.
struct Panels {
  Guarded<uint16_t> halves;
  Guarded<float> floats;

  Panels(const KernelSet& set, Half format, const Packing& packing, const uint16_t* matrix)
      : halves((packing.columns + set.panel_width - 1) / set.panel_width * set.panel_width *
               packing.depth),
        floats(halves.size()) {
    const Guarded wide(packing.depth * packing.columns);
    set.widen(format, matrix, wide.data(), wide.size());
    set.pack(packing, wide.data(), floats.data());
    set.pack_halves(packing, format, matrix, halves.data());
  }
};

TEST_CASE("every half float that can be packed comes out of its panel exactly") {
  for (const Format& format : formats) {
    const uint32_t limit = format.half == Half::float16 ? float16_panel_limit : 0x8000;
    std::vector<uint16_t> all;
    for (uint32_t bits = 0; bits < 0x10000; ++bits) {
      if (bits % 0x8000 < limit) all.push_back(static_cast<uint16_t>(bits));
    }
    for_each_kernel_set([&](const KernelSet& set) {
      const size_t columns = all.size() / 4;
      for (const Packing& packing : {Packing{4, columns, 1, 4}, Packing{4, columns, columns, 1}}) {
        const Panels panels(set, format.half, packing, all.data());
        const Guarded found(panels.floats.size());
        set.widen_panels(format.half, panels.halves.data(), found.data(), found.size());
        CHECK_CLOSE(found, to_doubles(panels.floats));
      }
    });
  }
}

TEST_CASE("a few rows times panels of half floats give the bits that float32 panels give") {
  constexpr size_t depth = 7;
  for (const Format& format : formats) {
    for_each_kernel_set([&](const KernelSet& set) {
      for (size_t columns = 1; columns < 80; ++columns) {
        CAPTURE(columns);
        const Guarded<uint16_t> matrix(depth * columns);
        set.narrow(format.half, random_floats(matrix.size(), 1).data(), matrix.data(),
                   matrix.size());
        const Panels panels(set, format.half, {depth, columns, columns, 1}, matrix.data());
        const size_t rows = 1 + columns % 3;
        auto factors = random_floats(rows * depth, 2);
        const Guarded a(factors);
        for (float& factor : factors)
          factor *= format.half == Half::float16 ? float16_panel_scale : 1;
        const Guarded scaled(factors);
        const Guarded addends(random_floats(rows * columns, 3));
        const float* const addend = columns % 2 == 0 ? addends.data() : nullptr;
        const Gemm shape{.rows = rows,
                         .columns = columns,
                         .depth = depth,
                         .a_stride = depth,
                         .c_stride = columns,
                         .clamp = {-1, 1.5f}};
        const Guarded expected(rows * columns);
        const Guarded found(rows * columns);
        set.gemm(shape, a.data(), panels.floats.data(), addend, addend, expected.data());
        set.half_row_gemm(shape, format.half, scaled.data(), panels.halves.data(), addend, addend,
                          found.data());
        CHECK_CLOSE(found, to_doubles(expected));
      }
    });
  }
}

}  // namespace
}  // namespace fourlane::test
