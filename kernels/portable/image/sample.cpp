#include "kernels/portable/image/sample.h"

#include <algorithm>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

constexpr size_t taps_per_axis(Sampling mode) {
  return mode == Sampling::cubic ? 4 : mode == Sampling::linear ? 2 : 1;
}

constexpr uint32_t no_pixel = UINT32_MAX;

template <Sampling Mode>
struct AxisTaps {
  uint32_t pixels[taps_per_axis(Mode)];
  double weights[taps_per_axis(Mode)];
};

// Brings a coordinate into an axis of `size`, for a border other than zeros.
[[gnu::noinline]] double reflected_or_clamped(const Sampler& sampler, double x, double size) {
  const double margin = sampler.aligns_corners ? 0 : 0.5;
  if (const double span = size - 1 + 2 * margin; sampler.border == Border::reflection && span > 0) {
    double distance = std::fabs(x + margin);
    if (distance >= 2 * span) distance = std::fmod(distance, 2 * span);
    x = span - std::fabs(distance - span) - margin;
  }
  return x < 0 ? 0 : x > size - 1 ? size - 1 : x;
}

template <Sampling Mode>
[[gnu::always_inline]] inline AxisTaps<Mode> taps_at(const Sampler& sampler, double position,
                                                     double size) {
  constexpr bool is_cubic = Mode == Sampling::cubic;
  const auto is_inside = [size](double x) { return x >= 0 && x <= size - 1; };
  const auto with_border = [&](double x) {
    return is_inside(x) || sampler.border == Border::zeros ? x
                                                           : reflected_or_clamped(sampler, x, size);
  };
  if (Mode == Sampling::nearest) position = std::nearbyint(position);
  if (!is_cubic) position = with_border(position);
  const double whole = std::floor(position);
  const double fraction = position - whole;
  AxisTaps<Mode> taps;
  for (int k = 0; k < int{taps_per_axis(Mode)}; ++k) {
    const double sample = is_cubic ? with_border(whole + (k - 1)) : whole + k;
    double weight = 1;
    if (Mode == Sampling::linear) weight = k == 0 ? 1 - fraction : fraction;
    if (is_cubic) weight = cubic_weight(k - 1 - fraction, -0.75);
    taps.weights[k] = weight;
    taps.pixels[k] = is_inside(sample) && weight != 0
                         ? static_cast<uint32_t>(static_cast<int32_t>(sample))
                         : no_pixel;
  }
  if (std::isnan(position) && size > 0) {
    taps.pixels[0] = 0;
    taps.weights[0] = position;
  }
  return taps;
}

// The taps along an axis that the image lacks.
template <Sampling Mode>
AxisTaps<Mode> single_tap() {
  AxisTaps<Mode> taps{.pixels = {}, .weights = {1}};
  for (size_t k = 1; k < taps_per_axis(Mode); ++k) taps.pixels[k] = no_pixel;
  return taps;
}

// Most points of an image with two axes have all of their taps, or none. This sets the taps of
// those from `first` on, with both axes in one vector, and returns the first point that is not so.
template <Sampling Mode>
[[gnu::noinline]] size_t find_inner_taps(const Sampler& sampler, size_t first, size_t count,
                                         Samples& samples) {
  using Pair = Vector<double>;
  constexpr bool is_linear = Mode == Sampling::linear;
  // A sum with it is rounded to a whole number, which its low bits then hold.
  constexpr double rounder = 0x1.8p52;
  const auto width = static_cast<uint32_t>(sampler.sizes[0]);
  const Pair sizes{static_cast<double>(width), static_cast<double>(sampler.sizes[1])};
  const Pair limits = is_linear ? sizes - 1 : sizes;
  const Vector<uint32_t> corners{0, 1, width, width + 1};
  size_t i = first;
  for (; i < count; ++i) {
    const Pair point{samples.coordinates[0][i], samples.coordinates[1][i]};
    const Pair shifted = (is_linear ? point - 0.5 : point) + rounder;
    const Pair whole = shifted - rounder;
    const Pair above = point - whole;
    const Pair below = 1 - above;
    auto is_inner = (whole >= 0) & (whole < limits);
    if (is_linear) is_inner &= above * below > 0;
    if (any(~is_inner)) {
      const bool is_far = any((point <= -1) | (point >= sizes));
      if (!is_far || sampler.border != Border::zeros) break;
      samples.counts[i] = 0;
      continue;
    }
    const auto pixels = reinterpret_cast<Vector<uint32_t>>(shifted);
    const uint32_t row = pixels[2] * width + pixels[0];
    samples.counts[i] = is_linear ? 4 : 1;
    if (is_linear) {
      const Pair along_x{below[0], above[0]};
      store(samples.rows + 4 * i, corners + row);
      store(samples.weights + 4 * i, along_x * below[1]);
      store(samples.weights + 4 * i + 2, along_x * above[1]);
    } else {
      samples.rows[i] = row;
      samples.weights[i] = 1;
    }
  }
  return i;
}

template <Sampling Mode>
void find_taps_in_mode(const Sampler& sampler, size_t count, Samples& samples) {
  const size_t rank = sampler.rank;
  const size_t most = most_taps(sampler);
  const size_t width = sampler.sizes[0];
  const size_t height = rank > 1 ? sampler.sizes[1] : 1;
  AxisTaps<Mode> axes[Sampler::max_rank] = {{}, single_tap<Mode>(), single_tap<Mode>()};
  const auto& [x, y, z] = axes;
  for (size_t i = 0; i < count; ++i) {
    if constexpr (Mode != Sampling::cubic) {
      if (rank == 2) i = find_inner_taps<Mode>(sampler, i, count, samples);
      if (i == count) return;
    }
    for (size_t axis = 0; axis < rank; ++axis) {
      axes[axis] = taps_at<Mode>(sampler, samples.coordinates[axis][i],
                                 static_cast<double>(sampler.sizes[axis]));
    }
    size_t next = i * most;
    constexpr size_t taps = taps_per_axis(Mode);
#pragma GCC unroll 1
    for (size_t slice = 0; slice < taps; ++slice) {
      if (z.pixels[slice] == no_pixel) continue;
#pragma GCC unroll 1
      for (size_t j = 0; j < taps; ++j) {
        const size_t first_row = (z.pixels[slice] * height + y.pixels[j]) * width;
        const double weight = z.weights[slice] * y.weights[j];
        for (size_t k = 0; k < taps && y.pixels[j] != no_pixel; ++k) {
          if (x.pixels[k] == no_pixel) continue;
          samples.rows[next] = static_cast<uint32_t>(first_row + x.pixels[k]);
          samples.weights[next++] = weight * x.weights[k];
        }
      }
    }
    samples.counts[i] = static_cast<uint32_t>(next - i * most);
  }
}

}  // namespace

size_t most_taps(const Sampler& sampler) {
  size_t taps = 1;
  for (size_t axis = 0; axis < sampler.rank; ++axis) taps *= taps_per_axis(sampler.mode);
  return taps;
}

size_t batch_points(const Sampler& sampler) {
  return std::min(Samples::max_points, Samples::max_taps / most_taps(sampler));
}

template <class Real>
void place_points(const Sampler& sampler, const Real* grid, size_t count, Samples& samples) {
  const size_t rank = sampler.rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const auto size = static_cast<Real>(sampler.sizes[axis]);
    double* const to = samples.coordinates[axis];
    if (sampler.aligns_corners) {
      for (size_t i = 0; i < count; ++i) to[i] = (grid[i * rank + axis] + 1) / 2 * (size - 1);
    } else {
      for (size_t i = 0; i < count; ++i) to[i] = ((grid[i * rank + axis] + 1) * size - 1) / 2;
    }
  }
}

template void place_points(const Sampler&, const float*, size_t, Samples&);
template void place_points(const Sampler&, const double*, size_t, Samples&);

void find_taps(const Sampler& sampler, size_t count, Samples& samples) {
  static constexpr decltype(&find_taps) by_mode[] = {find_taps_in_mode<Sampling::linear>,
                                                     find_taps_in_mode<Sampling::nearest>,
                                                     find_taps_in_mode<Sampling::cubic>};
  by_mode[static_cast<size_t>(sampler.mode)](sampler, count, samples);
}

}  // namespace fourlane::kernels::portable
