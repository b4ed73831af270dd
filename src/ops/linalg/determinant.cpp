#include <algorithm>
#include <cmath>

#include "kernels/portable/matrix.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

// Eliminates the columns from `first` up to `last` with partial pivoting, and returns `product`
// times their signed pivots. Below the pivots, the columns from `last` on are left to the caller:
// each row keeps its negated factors in the eliminated columns.
[[gnu::noinline]] double eliminate(double* matrix, size_t size, size_t first, size_t last,
                                   double product) {
  const double* const end = matrix + size * size;
  for (size_t k = first; k < last; ++k) {
    double* const row = matrix + k * size;
    double* best = row;
    for (double* other = row; other != end; other += size) {
      if (!(std::fabs(other[k]) <= std::fabs(best[k]))) best = other;
    }
    if (best != row) {
      std::swap_ranges(row + first, row + size, best + first);
      product = -product;
    }
    product *= row[k];
    if (row[k] == 0) {
      // The factors are zeros too, and must not meet an infinity here.
      std::fill(row + last, row + size, 0);
      continue;
    }
    if (last < size) {
      kernels::portable::add_product({1, size - last, k - first, size, size, size}, row + first,
                                     matrix + first * size + last, row + last);
    }
    for (double* other = row + size; other != end; other += size) {
      const double factor = other[k] = -other[k] / row[k];
      for (size_t i = k + 1; i < last; ++i) other[i] += factor * row[i];
    }
  }
  return product;
}

// By Gaussian elimination, which overwrites the matrix. It takes a few columns at a time, so that
// most of the work is one matrix product for each such block.
double determinant(double* matrix, size_t size) {
  constexpr size_t block = 8;
  double product = 1;
  size_t first = 0;
  for (; first + 2 * block < size; first += block) {
    const size_t last = first + block;
    product = eliminate(matrix, size, first, last, product);
    double* const below = matrix + last * size;
    kernels::portable::add_product({size - last, size - last, block, size, size, size},
                                   below + first, matrix + first * size + last, below + last);
  }
  return eliminate(matrix, size, first, size, product);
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
    const uint64_t cost = uint64_t{size} * size * (size / 4 + 4);
    context.split(count, cost, [&](size_t first, size_t last, size_t /*thread*/) {
      for (size_t i = first; i < last; ++i)
        context.at<double>(out)[i] =
            determinant(context.at<double>(matrices) + i * size * size, size);
    });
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
