#include <algorithm>
#include <cmath>

#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, size_t size) {
  double product = 1;
  for (size_t k = 0; k < size; ++k) {
    double* const row = matrix + k * size;
    double* best = row;
    for (double* other = row; other != matrix + size * size; other += size) {
      if (!(std::fabs(other[k]) <= std::fabs(best[k]))) best = other;
    }
    if (best != row) {
      std::swap_ranges(row, row + size, best);
      product = -product;
    }
    product *= row[k];
    for (double* other = row + size; row[k] != 0 && other != matrix + size * size; other += size) {
      const double factor = other[k] / row[k];
      for (size_t i = k + 1; i < size; ++i) other[i] -= factor * row[i];
    }
  }
  return product;
}

void infer_determinant(Inference& inference) { inference.set_rank(inference.input(0).rank - 2); }

void plan_determinant(Planning& p) {
  const Operand& x = p.input(0);
  const size_t rows_axis = p.axis(-2, x.rank());
  const size_t size = x.shape.back();
  if (x.shape[rows_axis] != size) fail(ErrorCode::bad_shape, "the matrices must be square");
  const Operand y = p.scratch(DataType::float64, x.shape.part(0, rows_axis));
  // A copy, since the elimination overwrites it.
  const Address matrices = expanded(p, converted(p, x, y.type), x.shape).address;
  const size_t count = y.elements();
  const Address out = y.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<double>(out)[i] =
          determinant(context.at<double>(matrices) + i * size * size, size);
  });
  p.set_output(0, converted(p, y, x.type));
}

constexpr Operator operators[] = {
    {.name = "Det",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::reals,
     .infer = infer_determinant,
     .plan = plan_determinant},
};

}  // namespace

FOURLANE_FAMILY(determinant_operators, operators)

}  // namespace fourlane
