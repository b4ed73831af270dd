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

void route_maxima(const StridedRows& given, const float* x, const float* peaks, float* left,
                  float* dx) {
  const StridedRows shape = given;
  for (size_t row = 0; row < shape.rows; ++row) {
    for_each_vector(shape.columns, [&](size_t i, size_t n) {
      const Mask loses = load(x + i, n) < load(peaks + i, n);
      const Floats share = load(left + i, n);
      store(dx + i, load(dx + i, n) + zero_where(loses, share), n);
      store(left + i, select(loses, share, 0.0f), n);
    });
    x += shape.y_stride;
    dx += shape.y_stride;
    peaks += shape.a_stride;
    left += shape.a_stride;
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
