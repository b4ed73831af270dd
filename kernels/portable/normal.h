#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace fourlane::kernels::portable {

template <class Real>
using BitsOf = std::conditional_t<std::is_same_v<Real, float>, uint32_t, uint64_t>;

// Makes normal numbers of random bits: sqrt(-2 ln(1 - u)) cos(2 pi v), where u and v are the bits
// of a radius and of an angle, as fractions. `count` is a multiple of 4.
template <class Real>
void box_muller(const BitsOf<Real>* radii, const BitsOf<Real>* angles, size_t count, Real* y);

}  // namespace fourlane::kernels::portable
