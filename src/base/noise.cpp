#include "base/noise.h"

#include <cmath>
#include <numbers>

namespace fourlane {

double uniform(uint64_t bits, DataType type) {
  if (type == DataType::float32) return static_cast<double>(bits >> 40) * 0x1p-24;
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

// By the Box-Muller transform.
double normal(uint64_t bits) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(bits, DataType::float64)));
  return radius * std::cos(2 * std::numbers::pi * uniform(draw(bits, 0), DataType::float64));
}

}  // namespace fourlane
