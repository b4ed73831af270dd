// One tap of a window's gradient, for a run of neighbouring windows.
#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void add_products(const StridedRows& given, const float* a, const float* b, float* y) {
  const StridedRows shape = given;
  for (size_t row = 0; row < shape.rows; ++row) {
    for_each_vector(shape.columns, [&](size_t i, size_t n) {
      store(y + i, mul_add(load(a + i, n), load(b + i, n), load(y + i, n)), n);
    });
    a += shape.a_stride;
    b += shape.b_stride;
    y += shape.y_stride;
  }
}

void route_maxima(const StridedRows& given, const float* x, const float* maxima, float* remaining,
                  float* dx) {
  const StridedRows shape = given;
  for (size_t row = 0; row < shape.rows; ++row) {
    for_each_vector(shape.columns, [&](size_t i, size_t n) {
      const Mask loses = load(x + i, n) < load(maxima + i, n);
      const Floats gradient = load(remaining + i, n);
      store(dx + i, load(dx + i, n) + zero_where(loses, gradient), n);
      store(remaining + i, select(loses, gradient, 0.0f), n);
    });
    x += shape.y_stride;
    dx += shape.y_stride;
    maxima += shape.a_stride;
    remaining += shape.a_stride;
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
