#include "kernels/portable/elimination.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

// Gauss and Jordan's steps for the columns from `first` up to `last`. Each of those is left with
// the column of the matrix that would do the same steps to the others. Only the swaps of rows are
// done to all columns here.
[[gnu::noinline]] void invert_columns(double* matrix, size_t size, size_t first, size_t last,
                                      uint32_t* pivot_rows) {
  for (size_t k = first; k < last; ++k) {
    size_t best = k;
    for (size_t i = k + 1; i < size; ++i) {
      if (std::fabs(matrix[i * size + k]) > std::fabs(matrix[best * size + k])) best = i;
    }
    pivot_rows[k] = best;
    double* const row = matrix + k * size;
    if (best != k) std::swap_ranges(row, row + size, matrix + best * size);
    const double reciprocal = 1 / std::exchange(row[k], 1);
    for (size_t i = first; i < last; ++i) row[i] *= reciprocal;
    for (double* other = matrix; other != matrix + size * size; other += size) {
      if (other == row) continue;
      const double factor = std::exchange(other[k], 0);
      for (size_t i = first; i < last; ++i) other[i] -= factor * row[i];
    }
  }
}

}  // namespace

double determinant(double* matrix, size_t size) {
  constexpr size_t block = elimination_block;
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

void invert(double* matrix, size_t size, uint32_t* pivot_rows, double* scratch) {
  for (size_t first = 0; first < size; first += elimination_block) {
    const size_t last = std::min(first + elimination_block, size);
    invert_columns(matrix, size, first, last, pivot_rows);
    // The other columns, on either side, gain the block's columns times their own part of its rows.
    for (const auto& [begin, count] : {std::pair{size_t{0}, first}, std::pair{last, size - last}}) {
      if (count == 0) continue;
      for (size_t row = first; row < last; ++row) {
        double* const part = matrix + row * size + begin;
        std::copy_n(part, count, scratch + (row - first) * count);
        std::fill_n(part, count, 0);
      }
      add_product({size, count, last - first, size, count, size}, matrix + first, scratch,
                  matrix + begin);
    }
  }
  // A swap of two rows of a matrix swaps those columns of its inverse.
  for (double* row = matrix; row != matrix + size * size; row += size) {
    for (size_t k = size; k-- > 0;) std::swap(row[k], row[pivot_rows[k]]);
  }
}

}  // namespace fourlane::kernels::portable
