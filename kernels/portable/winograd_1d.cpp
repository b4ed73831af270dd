// The points a and -a share their even and their odd powers, so each transform takes them as a
// pair.
#include "kernels/portable/winograd_1d.h"

#include <utility>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

using Floats = Vector<float>;
constexpr size_t lanes = lanes_of<float>;

struct Pair {
  float point;
  // x^4 + quadratic x^2 + constant is 0 at the other two pairs.
  float quadratic, constant;
  // The reciprocal of the product of the point's differences from the other finite points.
  float scale;
};

constexpr Pair pairs[] = {
    {1, -4.25f, 1, -2.0f / 9}, {2, -1.25f, 0.25f, 1.0f / 90}, {0.5f, -5, 4, 32.0f / 45}};

}  // namespace

void transform_taps(const float* taps, size_t count, size_t length, float* points, size_t stride) {
  std::memcpy(points, taps, length * sizeof(float));
#pragma GCC unroll 1
  for (const Pair& pair : pairs) {
    points += 2 * stride;
    const Floats point = splat(pair.point);
    const Floats scale = splat(pair.scale);
    for (size_t i = 0; i < length; i += lanes) {
      // Horner's rule, at a and at -a.
      Floats positive{}, negative{};
      for (size_t tap = count; tap-- > 0;) {
        const Floats weights = load<float>(taps + tap * length + i);
        positive = weights + positive * point;
        negative = weights - negative * point;
      }
      store(points - stride + i, positive * scale);
      store(points + i, negative * scale);
    }
  }
}

void transform_pixels(const float* const* pixels, size_t length, float* points, size_t stride) {
  for (size_t i = 0; i < length; i += lanes) {
    Floats d[winograd_points];
    for (size_t k = 0; k < winograd_points; ++k) d[k] = load<float>(pixels[k] + i);
    float* to = points + i;
    store(to, d[0] - d[6] + 5.25f * (d[4] - d[2]));
#pragma GCC unroll 1
    for (const Pair& pair : pairs) {
      const Floats even = d[6] + pair.quadratic * d[4] + pair.constant * d[2];
      const Floats odd = (d[5] + pair.quadratic * d[3] + pair.constant * d[1]) * pair.point;
      store(to += stride, even + odd);
      store(to += stride, even - odd);
    }
    store(to + stride, d[7] - d[1] + 5.25f * (d[3] - d[5]));
  }
}

void transform_products(const OutputTile& tile, const float* points, size_t stride, size_t length,
                        const float* residual, float* y) {
  const auto [size, count, step, clamp] = tile;
  const Floats low = splat(clamp.low);
  const Floats high = splat(clamp.high);
  for (size_t i = 0; i < length; i += lanes) {
    const auto product = [&](size_t point) { return load<float>(points + point * stride + i); };
    // Output j is the sum of the products, each times its point to the power j. These are the
    // terms of each pair, for this output and for the next.
    Floats terms[] = {product(1) + product(2), product(3) + product(4), product(5) + product(6)};
    Floats next[] = {product(1) - product(2), (product(3) - product(4)) * 2,
                     (product(5) - product(6)) * 0.5f};
    for (size_t j = 0; j < count; ++j) {
      Floats sum = terms[0] + terms[1] + terms[2];
      if (j == 0) sum += product(0);
      if (j == size - 1) sum += product(point_at_infinity);
      if (residual != nullptr) sum += load<float>(residual + j * step + i);
      sum = sum < low ? low : sum;
      store(y + j * step + i, high < sum ? high : sum);
      terms[1] *= 4;
      terms[2] *= 0.25f;
      std::swap(terms, next);
    }
  }
}

}  // namespace fourlane::kernels::portable
