#include "tests/support/numbers.h"

#include <cmath>
#include <cstdio>

namespace fourlane::test {

Floats random_floats(size_t count, uint32_t seed, float low, float high) {
  // A linear congruential generator: the standard distributions differ between libraries.
  uint64_t state = (uint64_t{seed} + 1) * 0x9e3779b97f4a7c15;
  Floats values(count);
  for (float& value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const double fraction = static_cast<double>(state >> 40) * 0x1p-24;
    value = static_cast<float>(low + fraction * (double{high} - low));
  }
  return values;
}

std::vector<uint8_t> random_bytes(size_t count, uint32_t seed) {
  const Floats values = random_floats(count, seed, 0, 255.99f);
  return {values.begin(), values.end()};
}

Doubles to_doubles(std::span<const float> values) { return {values.begin(), values.end()}; }

doctest::String first_mismatch(std::span<const float> actual, const Doubles& expected,
                               Tolerance tolerance) {
  char text[128] = "";
  if (actual.size() != expected.size()) {
    std::snprintf(text, sizeof(text), "%zu elements, expected %zu", actual.size(), expected.size());
    return text;
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const double is = actual[i];
    const double wanted = expected[i];
    if (is == wanted || (std::isnan(is) && std::isnan(wanted))) continue;
    const double allowed = tolerance.absolute + tolerance.relative * std::fabs(wanted);
    if (std::isfinite(wanted) && std::fabs(is - wanted) <= allowed) continue;
    std::snprintf(text, sizeof(text), "element %zu is %.9g, expected %.9g", i, is, wanted);
    break;
  }
  return text;
}

}  // namespace fourlane::test
