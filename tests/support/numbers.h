// Seeded random data, and comparison with a float64 reference.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace fourlane::test {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

// Uniform, and the same on every target.
Floats random_floats(size_t count, uint32_t seed, float low = -1, float high = 1);

std::vector<uint8_t> random_bytes(size_t count, uint32_t seed);

Doubles to_doubles(std::span<const float> values);

// A value is close within absolute + relative * |expected|. The default asks for equality.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// Describes the first element that is not close, or is empty. An infinity is close only to itself,
// and NaN only to NaN.
doctest::String first_mismatch(std::span<const float> actual, const Doubles& expected,
                               Tolerance tolerance = {});

// Takes the arguments of first_mismatch().
#define CHECK_CLOSE(...) CHECK_EQ(fourlane::test::first_mismatch(__VA_ARGS__), "")

}  // namespace fourlane::test
