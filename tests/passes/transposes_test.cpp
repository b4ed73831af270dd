#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

TEST_CASE("a matrix product reads through a Transpose") {
  const std::string heads = R"(
      input q0 float32[2,27,3,5]; q = Transpose q0 perm=[0,2,1,3]
      input k0 float32[2,9,3,5]; k = Transpose k0 perm=[0,2,3,1]
  )";
  check_rewrite(heads + "MatMul q k", "fourlane.MatMul");
  check_rewrite(heads + "s = MatMul q k; return s k", "Transpose fourlane.MatMul");
  check_rewrite(
      "input a float32[4,3]; input b float32[4,2]; t = Transpose a perm=[1,0]; MatMul t b",
      "Transpose MatMul");
  check_rewrite(
      "input a float32[2,3,4]; input b float32[4,2]; t = Transpose a perm=[1,0,2]; MatMul t b",
      "fourlane.MatMul");
}

}  // namespace
}  // namespace fourlane::test
