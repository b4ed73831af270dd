#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

constexpr float alpha = 0.25f;
constexpr float beta = 0.5f;

struct Function {
  const char* name;
  Unary kernel;
  double (*reference)(double);
  // The stated bound on the error, at every float.
  Tolerance bound = {};
};

constexpr Tolerance one_rounding{0x1p-149, 6e-8};
// exp() is cut off near the smallest normal float, and the GELUs multiply that by up to 14.
constexpr double flushed = FLT_MIN;
constexpr double flushed_gelu = 14 * flushed;

double gelu(double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }

double gelu_tanh(double x) {
  return x / (1 + std::exp(-2 * 0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

constexpr Function functions[] = {
    {"abs", Unary::abs, [](double x) { return std::fabs(x); }},
    {"negate", Unary::negate, [](double x) { return -x; }},
    {"sign", Unary::sign, [](double x) { return x > 0   ? 1
                                                : x < 0 ? -1
                                                        : x; }},
    {"floor", Unary::floor, [](double x) { return std::floor(x); }},
    {"ceil", Unary::ceil, [](double x) { return std::ceil(x); }},
    {"round", Unary::round, [](double x) { return std::nearbyint(x); }},
    {"clamp", Unary::clamp, [](double x) { return std::clamp<double>(x, alpha, beta); }},
    {"sqrt", Unary::sqrt, [](double x) { return std::sqrt(x); }, one_rounding},
    {"square", Unary::square, [](double x) { return x * x; }, one_rounding},
    {"reciprocal", Unary::reciprocal, [](double x) { return 1 / x; }, one_rounding},
    {"leaky_relu", Unary::leaky_relu, [](double x) { return x < 0 ? alpha * x : x; }, one_rounding},
    {"hard_sigmoid", Unary::hard_sigmoid,
     [](double x) { return std::clamp(alpha * x + beta, 0.0, 1.0); }, one_rounding},
    {"hard_swish",
     Unary::hard_swish,
     [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; },
     {0x1p-149, 2.5e-7}},
    {"exp", Unary::exp, [](double x) { return std::exp(x); }, {0x1p-149, 3e-7}},
    {"log", Unary::log, [](double x) { return std::log(x); }, {0, 3e-7}},
    {"tanh", Unary::tanh, [](double x) { return std::tanh(x); }, {0x1p-149, 3e-7}},
    {"erf", Unary::erf, [](double x) { return std::erf(x); }, {0x1p-149, 5e-7}},
    {"sine", Unary::sine, [](double x) { return std::sin(x); }, {0x1p-149, 6.1e-8}},
    {"cosine", Unary::cosine, [](double x) { return std::cos(x); }, {0, 6.1e-8}},
    {"sigmoid", Unary::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, {flushed, 4e-7}},
    {"softplus",
     Unary::softplus,
     [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); },
     {flushed, 5e-7}},
    // Far to the left, the rounding of an exponent near -87 is a relative error of the result.
    {"gelu", Unary::gelu, gelu, {flushed_gelu, 6e-6}},
    {"gelu_tanh", Unary::gelu_tanh, gelu_tanh, {flushed_gelu, 2e-5}},
};

Doubles reference_of(const Function& function, const Floats& x) {
  Doubles y;
  for (const float each : x) {
    const double exact = function.reference(each);
    y.push_back(std::fabs(exact) >= 0x1.ffffffp127 ? exact * infinity : exact);
  }
  return y;
}

// Every binade of both signs, densely where the functions bend, and their edge cases.
Floats whole_range() {
  Floats x = random_floats(20000, 1, -6, 6);
  for (const float each : random_floats(20000, 2, -110, 110)) x.push_back(each);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 65521) {
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (const float edge :
       {0.0f,       0x1p-149f,  FLT_MIN, 0.49999997f, 0.5f,     0.99999994f, 1.0f,      1.0000001f,
        1.5f,       2.5f,       3.0f,    3.92f,       87.3f,    88.72283f,   88.72284f, 103.9f,
        8388607.5f, 8388609.0f, 0x1p31f, FLT_MAX,     infinity, not_a_number}) {
    x.push_back(edge);
    x.push_back(-edge);
  }
  return x;
}

TEST_CASE("each unary function keeps its error bound over the whole range") {
  const Floats x = whole_range();
  for (const Function& function : functions) {
    INFO(doctest::String(function.name));
    const Doubles expected = reference_of(function, x);
    for_each_kernel_set([&](const KernelSet& set) {
      const Guarded y(x.size());
      set.unary(function.kernel, alpha, beta, x.data(), y.data(), x.size());
      CHECK_CLOSE(y, expected, function.bound);
    });
  }
}

TEST_CASE("both GELUs are within 1.5e-6 from -2 up") {
  const Floats x = random_floats(20000, 3, -2, 10);
  for (const Function& function : std::span(functions).last(2)) {
    INFO(doctest::String(function.name));
    for_each_kernel_set([&](const KernelSet& set) {
      const Guarded y(x.size());
      set.unary(function.kernel, 0, 0, x.data(), y.data(), x.size());
      CHECK_CLOSE(y, reference_of(function, x), {0, 1.5e-6});
    });
  }
}

TEST_CASE("each unary function takes every length, apart or in place") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const Function& function : functions) {
      for (const size_t length : edge_lengths) {
        INFO(doctest::String(function.name), " of ", length);
        const Floats values = random_floats(length, 4, -4, 4);
        const Guarded x(values);
        const Guarded y(length);
        set.unary(function.kernel, alpha, beta, x.data(), y.data(), length);
        CHECK_CLOSE(y, reference_of(function, values), function.bound);
        set.unary(function.kernel, alpha, beta, x.data(), x.data(), length);
        CHECK_CLOSE(x, to_doubles(y));
      }
    }
  });
}

TEST_CASE("odd functions keep the sign of zero") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const Unary function :
         {Unary::floor, Unary::ceil, Unary::round, Unary::tanh, Unary::erf, Unary::sine}) {
      float zeros[] = {0.0f, -0.0f};
      set.unary(function, 0, 0, zeros, zeros, 2);
      CHECK_EQ(std::bit_cast<uint32_t>(zeros[0]), 0);
      CHECK_EQ(std::bit_cast<uint32_t>(zeros[1]), 0x80000000);
    }
  });
}

}  // namespace
}  // namespace fourlane::test
