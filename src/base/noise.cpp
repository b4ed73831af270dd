#include "base/noise.h"

#include <cmath>
#include <numbers>

namespace fourlane {

double normal(uint64_t bits) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform<double>(bits)));
  return radius * std::cos(2 * std::numbers::pi * uniform<double>(draw(bits, 0)));
}

}  // namespace fourlane
