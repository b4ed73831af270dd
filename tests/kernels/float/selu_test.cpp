#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

void check_selu(const kernels::KernelSet& set, float alpha, float gamma, const Floats& x,
                const Floats& dy) {
  Doubles y;
  Doubles dx;
  const auto in_range = [](double exact) {
    return std::abs(exact) > 3.4028235e38 ? exact * infinity : exact;
  };
  for (size_t i = 0; i < x.size(); ++i) {
    const double at = x[i];
    y.push_back(in_range(gamma * (at > 0 ? at : alpha * std::expm1(at))));
    dx.push_back(in_range(double{dy[i]} * gamma * (at > 0 ? 1 : alpha * std::exp(at))));
  }
  const Guarded in_place(x);
  set.unary(kernels::Unary::selu, alpha, gamma, in_place.data(), in_place.data(), x.size());
  CHECK_CLOSE(in_place, y, {1e-37, 1e-6});
  const Guarded gradient(dy);
  full_only(set).selu_grad(alpha, gamma, Guarded(x).data(), gradient.data(), gradient.data(),
                           x.size());
  CHECK_CLOSE(gradient, dx, {1e-37, 1e-6});
}

TEST_CASE("SELU and its gradient at every length") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    for (const size_t length : edge_lengths) {
      check_selu(set, 1.6732632f, 1.050701f, random_floats(length, 1, -9, 9),
                 random_floats(length, 2));
    }
    check_selu(set, -1, 3, random_floats(9001, 3, -100, 10), random_floats(9001, 4));
  });
}

TEST_CASE("SELU and its gradient at the ends of the range") {
  const Floats x{0,   -0.0f, -1e-8f, -1e-30f,   1e-30f,   89,          3.3e38f,
                 -95, -170,  -3e38f, -infinity, infinity, not_a_number};
  for_each_kernel_set([&](const kernels::KernelSet& set) {
    check_selu(set, 1.6732632f, 1.050701f, x, Floats(x.size(), 1e37f));
    check_selu(set, 1e-30f, 1e30f, x, Floats(x.size(), 1));
    check_selu(set, 1e-25f, 1e-25f, {-1}, {1e30f});
    check_selu(set, 1e25f, -1e25f, {-100, -120}, {1e-30f, 1});
  });
}

}  // namespace
}  // namespace fourlane::test
