// Gaussian elimination of square matrices, with partial pivoting.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// Overwrites the matrix.
double determinant(double* matrix, size_t size);

// How many columns are eliminated at a time, so that most of the work is one matrix product.
inline constexpr size_t elimination_block = 8;

// In place. A singular matrix gives infinities and NaN. It works in `pivot_rows`, of `size`
// elements, and in `scratch`, of `elimination_block * size`.
void invert(double* matrix, size_t size, uint32_t* pivot_rows, double* scratch);

}  // namespace fourlane::kernels::portable
