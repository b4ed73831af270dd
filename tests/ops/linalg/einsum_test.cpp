#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("Einsum contracts, broadcasts and takes diagonals") {
  const std::string a = "Einsum int64[2,2]:1,2,3,4 ";
  check_gives(a + "equation=ii", "int64[]:5");
  check_gives(a + "equation=ba", "int64[2,2]:1,3,2,4");
  check_gives(a + "[1,10] [2,3] equation=ij,j,i->", "int64[]:171");
  check_gives(a + "int64[1,2]:1,10 equation=...j,...j->...", "int64[2]:21,43");
  check_gives(a + "[2] equation=ij,k->kj", "int64[1,2]:8,12");
  check_gives("Einsum float32[2,0] float32[0] equation=ij,j", "float32[2]:0,0");
  check_fails(a + "[1,2,3] equation=ij,j", "badShape...2 and 3");
  check_fails(a + "equation=ij->k", "badAttribute...result");
  check_fails(a + "equation=ij,j", "badAttribute...1 inputs");
  check_fails(a + "equation=i+", "badAttribute...cannot be read");
}

TEST_CASE("products of integers and of float64 are exact") {
  check_gives("MatMul [4294967297,1] [3,-1]", "int64[]:12884901890");
  check_gives("Gemm int32[1,2]:1,2 int32[2,1]:3,4 int32[1]:1 alpha=0.5 beta=2.5", "int32[1,1]:8");
  check_gives("p = MatMul float64[2]:1e10,1 float64[2]:1,1; Sub p float64[]:1e10", "float64[]:1");
  check_gives("p = Conv float64[1,1,2]:1e10,1 float64[1,1,2]:1,1 float64[1]:-1e10; Relu p",
              "float64[1,1,1]:1");
  check_fails("Gemm float32[1,2] float32[2,2] float32[3,2]", "badShape...Gemm");
  check_gives("Det float32[2,2,2]:0,1,1,0,1,2,2,4", "float32[2]:-1,0");
}

}  // namespace
}  // namespace fourlane::test
