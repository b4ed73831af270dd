// Reading an image between its pixels: which pixels lie around a point, and the weight of each.
#pragma once

#include <cmath>

#include "kernels/portable/image/mix.h"

namespace fourlane::kernels::portable {

// The weight of a sample at this distance.
inline double linear_weight(double distance) {
  return std::fabs(distance) < 1 ? 1 - std::fabs(distance) : 0;
}

// Keys' kernel, factored so that it is exactly 0 at whole distances.
inline double cubic_weight(double distance, double coefficient) {
  const double x = std::fabs(distance);
  if (x < 1) return (x - 1) * ((coefficient + 2) * x * x - x - 1);
  return x < 2 ? coefficient * (x - 1) * (x - 2) * (x - 2) : 0;
}

enum class Sampling : uint8_t { linear, nearest, cubic };
enum class Border : uint8_t { zeros, edge, reflection };

struct Sampler {
  static constexpr size_t max_rank = 3;

  Sampling mode = Sampling::linear;
  Border border = Border::zeros;
  // Whether the image ends at the centres of its outer pixels, and not at their edges.
  bool aligns_corners = false;
  size_t rank;
  // The innermost axis comes first, here and wherever a point has a coordinate for each.
  size_t sizes[max_rank];
};

// A batch of points, and then their taps, which count the pixels of an image. It is small enough to
// stay in the cache while one channel after another is mixed.
struct Samples {
  static constexpr size_t max_points = 128;
  static constexpr size_t max_taps = 1024;

  double coordinates[Sampler::max_rank][max_points];
  uint32_t counts[max_points];
  uint32_t rows[max_taps];
  double weights[max_taps];
};

// The most taps that one point has.
size_t most_taps(const Sampler& sampler);
// How many points one batch of Samples holds.
size_t batch_points(const Sampler& sampler);

// Sets the coordinates of `count` points from those of a grid, which go from -1 to 1. A float32
// grid is scaled in float32, since the rounding decides which pixel is the nearest.
template <class Real>
void place_points(const Sampler& sampler, const Real* grid, size_t count, Samples& samples);

// Sets the taps of `count` points from their coordinates. Pixels without weight are left out, so
// that an infinity beside a point does not reach it. A NaN coordinate gives a NaN weight.
void find_taps(const Sampler& sampler, size_t count, Samples& samples);

}  // namespace fourlane::kernels::portable
