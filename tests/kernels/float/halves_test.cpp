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
    const Guarded<uint32_t> nans({0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff});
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

}  // namespace
}  // namespace fourlane::test
