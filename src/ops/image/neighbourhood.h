// Reading an image between its pixels, at positions that the data gives.
#pragma once

#include <cmath>

#include "ops/image/interpolation.h"

namespace fourlane {

enum class Sampling : uint8_t { linear, nearest, cubic };

inline constexpr size_t taps_per_axis = 4;

// The pixels around a point, and the weight of each. They are built up one axis at a time, starting
// with the outermost.
class Neighbourhood {
 public:
  explicit Neighbourhood(double weight = 1) { weights_[0] = weight; }

  // pixel_of(sample) gives the pixel that a whole coordinate reads, or a negative number for none.
  template <class PixelOf>
  void add_axis(Sampling mode, double position, size_t size, PixelOf pixel_of) {
    uint32_t rows[taps_per_axis];
    double weights[taps_per_axis];
    size_t count = 0;
    for (int k = -1; k < int{taps_per_axis} - 1; ++k) {
      const double sample = std::floor(position) + k;
      // Not taken from `sample`, in which k is rounded away if the position is huge.
      const double distance = k - (position - std::floor(position));
      const double weight =
          mode == Sampling::cubic ? cubic_weight(distance, -0.75) : linear_weight(distance);
      const double pixel = weight != 0 ? pixel_of(sample) : -1;
      if (!(pixel >= 0 && pixel < static_cast<double>(size))) continue;
      rows[count] = static_cast<uint32_t>(pixel);
      weights[count++] = weight;
    }
    // A NaN coordinate gives NaN.
    if (std::isnan(position) && size > 0) {
      rows[0] = 0;
      weights[count++] = position;
    }
    for (size_t i = count_ * count; i-- > 0;) {
      rows_[i] = static_cast<uint32_t>(rows_[i / count] * size + rows[i % count]);
      weights_[i] = weights_[i / count] * weights[i % count];
    }
    count_ *= count;
  }

  // Linear, with zeros outside.
  void add_axis(double position, size_t size) {
    add_axis(Sampling::linear, position, size, [](double sample) { return sample; });
  }

  // Writes the weighted sum of the pixels, which count from row `first` of `pixels`.
  void mix(const StepContext& context, const RowTable& pixels, size_t first, std::byte* to) const {
    pixels.mix(context, first, count_, rows_, weights_, to);
  }

 private:
  static constexpr size_t max_count = taps_per_axis * taps_per_axis * taps_per_axis;
  size_t count_ = 1;
  uint32_t rows_[max_count] = {};
  double weights_[max_count];
};

}  // namespace fourlane
