#include "ops/image/interpolation.h"

#include <cmath>

#include "ops/elementwise/elementwise.h"

namespace fourlane {

DataType working_type(DataType type) {
  return type == DataType::float32 || size_of(type) < sizeof(float) ? DataType::float32
                                                                    : DataType::float64;
}

Operand from_working_type(Planning& p, const Operand& y, DataType type) {
  if (!is_floating(type)) emit_unary(p, kernels::Unary::round, y, y);
  // Wider integers saturate as they are converted.
  if (!is_floating(type) && size_of(type) < sizeof(int32_t)) emit_saturation(p, y, type);
  return converted(p, y, type);
}

double linear_weight(double distance) {
  return std::fabs(distance) < 1 ? 1 - std::fabs(distance) : 0;
}

// Keys' kernel, factored so that it is exactly 0 at whole distances.
double cubic_weight(double distance, double coefficient) {
  const double x = std::fabs(distance);
  if (x < 1) return (x - 1) * ((coefficient + 2) * x * x - x - 1);
  return x < 2 ? coefficient * (x - 1) * (x - 2) * (x - 2) : 0;
}

void RowTable::mix(const StepContext& context, size_t first, size_t count, const uint32_t* rows,
                   const double* weights, std::byte* to) const {
  constexpr size_t least_for_vectors = 4;
  const std::byte* const from = row(context, first);
  if (type == DataType::float32 && width >= least_for_vectors) {
    return context.kernels.mix_rows(count, rows, weights, reinterpret_cast<const float*>(from),
                                    width, reinterpret_cast<float*>(to));
  }
  by_real(type, [&]<class Real>(Real) {
    for (size_t i = 0; i < width; ++i) {
      double sum = 0;
      for (size_t k = 0; k < count; ++k)
        sum += weights[k] * reinterpret_cast<const Real*>(from)[rows[k] * width + i];
      reinterpret_cast<Real*>(to)[i] = static_cast<Real>(sum);
    }
  });
}

}  // namespace fourlane
