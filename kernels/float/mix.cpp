#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void mix_rows(size_t count, const uint32_t* rows, const double* weights, const float* x,
              size_t width, float* y) {
  if (count == 0) std::fill(y, y + width, 0.0f);
  for (size_t k = 0; k < count; ++k) {
    const Floats weight = static_cast<float>(weights[k]);
    const float* const row = x + rows[k] * width;
    for_each_vector(width, [&](size_t i, size_t n) {
      store(y + i, mul_add(load(row + i, n), weight, k == 0 ? Floats(0.0f) : load(y + i, n)), n);
    });
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
