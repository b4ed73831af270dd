#include "kernels/portable/determinant.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/matrix.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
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
    double largest = std::fabs(row[k]);
    for (double* other = row + size; other != end; other += size) {
      const double magnitude = std::fabs(other[k]);
      if (magnitude <= largest) continue;
      best = other;
      largest = magnitude;
    }
    if (best != row) {
      std::swap_ranges(row + first, row + size, best + first);
      product = -product;
    }
    const double pivot = row[k];
    product *= pivot;
    if (pivot == 0) {
      // The factors are zeros too, and must not meet an infinity here.
      std::fill(row + last, row + size, 0);
      continue;
    }
    if (last < size) {
      add_product({1, size - last, k - first, size, size, size}, row + first,
                  matrix + first * size + last, row + last);
    }
    for (double* other = row + size; other != end; other += size) {
      const double factor = -other[k] / pivot;
      // Counted from the end, the pairs are the same for each pivot. One may include column k.
      for (size_t i = last; i > k + 1; i -= 2)
        store(other + i - 2, load<double>(other + i - 2) + factor * load<double>(row + i - 2));
      other[k] = factor;
    }
  }
  return product;
}

}  // namespace

// It takes a few columns at a time, so that most of the work is one matrix product for each block.
double determinant(double* matrix, size_t size) {
  constexpr size_t block = 8;
  double product = 1;
  size_t first = 0;
  for (; first + 2 * block < size; first += block) {
    const size_t last = first + block;
    product = eliminate(matrix, size, first, last, product);
    double* const below = matrix + last * size;
    add_product({size - last, size - last, block, size, size, size}, below + first,
                matrix + first * size + last, below + last);
  }
  return eliminate(matrix, size, first, size, product);
}

}  // namespace fourlane::kernels::portable
