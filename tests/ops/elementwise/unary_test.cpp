#include <cmath>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("each operator of one tensor reaches its own function") {
  const auto check = [](const std::string& op, double expected) {
    check_close(op + " [0.75]", {1}, {expected}, {0, 1e-6});
  };
  check("Exp", std::exp(0.75));
  check("Log", std::log(0.75));
  check("Tanh", std::tanh(0.75));
  check("Erf", std::erf(0.75));
  check("Sqrt", std::sqrt(0.75));
  check("Reciprocal", 1 / 0.75);
  check("Sigmoid", 1 / (1 + std::exp(-0.75)));
  check("Softplus", std::log1p(std::exp(0.75)));
  check("HardSwish", 0.46875);
  check("HardSigmoid", 0.65);
  check("Gelu", 0.58002949);
  check("Gelu approximate=tanh", 0.57996056);
  check_gives("LeakyRelu [-2.0,2]", "float32[2]:-0.02,2");
}

TEST_CASE("rounding and signs work on other types too") {
  for (const std::string type : {"float32", "float64"}) {
    const std::string x = type + "[3]:-1.5,0.5,2.5";
    check_gives("Round " + x, type + "[3]:-2,0,2");
    check_gives("Floor " + x, type + "[3]:-2,0,2");
    check_gives("Ceil " + x, type + "[3]:-1,1,3");
    check_gives("Sign " + x, type + "[3]:-1,1,1");
  }
  check_gives("Abs int8[3]:-128,-1,2", "int8[3]:-128,1,2");
  check_gives("Neg [4294967296,0]", "int64[2]:-4294967296,0");
  check_gives("Sign [-4294967296,0,4294967296]", "int64[3]:-1,0,1");
}

TEST_CASE("Celu and Shrink agree with their formulas, whichever way they are decomposed") {
  check_close("Celu float32[3]:-1e-6,-2,3", {3}, {std::expm1(-1e-6), std::expm1(-2), 3}, {0, 3e-7});
  check_close("Celu float32[3]:-1e-6,-2,3 alpha=2.0", {3},
              {2 * std::expm1(-5e-7), 2 * std::expm1(-1), 3}, {0, 3e-7});
  check_gives("Shrink float32[5]:-1,-0.5,0.5,1,nan", "float32[5]:-1,0,0,1,0");
  check_gives("Shrink float32[5]:-1,-0.5,0.5,1,nan bias=2.0", "float32[5]:1,0,0,-1,0");
}

TEST_CASE("Relu and Clip keep NaN, and the upper bound wins") {
  check_gives("Relu float32[3]:-1,2,nan", "float32[3]:0,2,nan");
  check_gives("Relu int32[2]:-1,2", "int32[2]:0,2");
  check_gives("Clip float32[3]:-9,9,nan _ 1.0", "float32[3]:-9,1,nan");
  check_gives("Clip [-9.0,9] 2.0 1.0", "float32[2]:1,1");
  check_gives("Clip [-9,8589934592] 0 4294967297", "int64[2]:0,4294967297");
}

}  // namespace
}  // namespace fourlane::test
