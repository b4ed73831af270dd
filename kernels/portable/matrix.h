// Matrix products that read both factors in place, row by row. Integers of either sign wrap alike,
// so unsigned ones serve for both.
#pragma once

#include <cstddef>

namespace fourlane::kernels::portable {

// Each stride is between the rows of its matrix, in elements.
struct MatrixProduct {
  size_t rows, columns, depth;
  size_t a_stride, b_stride, c_stride;
};

// C = A B. An element of C is the same whichever part of the product a call covers.
using MultiplyKernel = void(const MatrixProduct&, const void* a, const void* b, void* c);

// For float and uint32_t. It takes any sizes, but is quick only for few columns or a small B.
template <class Number>
void multiply_narrow(const MatrixProduct& shape, const void* a, const void* b, void* c);

// For double, uint32_t and uint64_t.
template <class Number>
void multiply_matrices(const MatrixProduct& shape, const void* a, const void* b, void* c);

// C += A B, with the terms added in their order.
void add_product(const MatrixProduct& shape, const double* a, const double* b, double* c);

}  // namespace fourlane::kernels::portable
