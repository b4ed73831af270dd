#pragma once

#include <cstddef>

namespace fourlane::kernels::portable {

// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, size_t size);

}  // namespace fourlane::kernels::portable
