// The parts of a support vector machine that are not matrix products. Each works on one row.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// squared_distances() takes its points in blocks of this many.
inline constexpr size_t points_per_block = 16;

// The squared distance from `x` to each point. `points` is [blocks, features, points_per_block].
// The differences are taken first, so features far from 0 lose no digits.
void squared_distances(const float* x, size_t features, const float* points, size_t blocks,
                       float* distances);

// A machine for each pair of classes, in the order (0, 1), (0, 2), ... (1, 2), ...
struct PairMachines {
  size_t classes;
  // Where the support vectors of each class start, and then where the last end.
  const uint32_t* starts;
  // [classes - 1, vectors]: each vector's weight against each of the other classes.
  const float* coefficients;
  const float* intercepts;
};

// From the kernel's value for each support vector, gives each pair's decision, which is positive
// for its first class. Returns the first of the classes that win the most pairs. `wins` is scratch
// for each class.
size_t decide_pairs(const PairMachines& machines, const float* kernel_values, float* decisions,
                    uint32_t* wins);

// From each pair's probability of its first class, finds those of the classes, by the second
// method of Wu, Lin and Weng (2004). It stops where LIBSVM does, so that the results agree beyond
// the method's own tolerance. `scratch` has classes * (classes + 2) elements.
void couple_pairs(const float* pairs, size_t classes, double* scratch, float* probabilities);

}  // namespace fourlane::kernels::portable
