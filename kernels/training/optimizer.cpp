#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

Floats flushed(Floats x, Floats least) { return zero_where(abs(x) < least, x); }

// In memory, since V8 rebuilds a vector literal in every iteration.
const volatile float least_mean = 1e-30f;
const volatile float least_square = 1e-35f;

}  // namespace

double sum_squares(const float* x, size_t count) {
  return sum_row(count, [&](size_t i, size_t n) { return load(x + i, n) * load(x + i, n); });
}

void update(const Update& given, size_t count, const float* gradients, float* weights, float* means,
            float* squares) {
  const Update u = given;
  const Floats mean_floor = least_mean;
  const Floats square_floor = least_square;
  for_each_vector(count, [&](size_t i, size_t n) {
    const Floats weight = load(weights + i, n);
    const Floats g = mul_add(weight, u.decay, load(gradients + i, n) * u.gradient_scale);
    Floats change = g;
    if (means != nullptr) {
      change = flushed(mul_add(load(means + i, n), u.momentum, g * u.gain), mean_floor);
      store(means + i, change, n);
    }
    if (squares != nullptr) {
      const Floats square = flushed(
          mul_add(load(squares + i, n), u.square_momentum, g * g * u.square_gain), square_floor);
      store(squares + i, square, n);
      change = change / mul_add(sqrt(square), u.root_scale, u.epsilon);
    }
    store(weights + i, weight * u.shrink - change * u.rate, n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
