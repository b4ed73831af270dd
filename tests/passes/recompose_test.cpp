#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

void check_recomposed(const std::string& nodes, const std::string& operators) {
  check_rewrite("input x float32[3,8]; input z float32[3,8]~2; " + nodes, operators);
}

// The near misses must still compute what they say, which check_rewrite() compares.
void check_missed(const std::string& nodes, const std::string& function) {
  INFO(nodes);
  CHECK_EQ(
      check_same_outputs("input x float32[3,8]; input z float32[3,8]~2; " + nodes).find(function),
      std::string::npos);
}

TEST_CASE("SiLU and HardSwish are recognized") {
  check_recomposed("s = Sigmoid x; Mul x s", "Swish");
  check_recomposed("m = Mul 1.702 x; s = Sigmoid m; Mul s x", "Swish");
  check_recomposed("s = HardSigmoid x alpha=0.16666667; Mul x s", "HardSwish");
  const std::string gate = "a = Add 3.0 x; c = Clip a 0.0 6.0; ";
  check_recomposed(gate + "m = Mul x c; Div m 6.0", "HardSwish");
  check_recomposed(gate + "m = Div c 6.0; Mul x m", "HardSwish");
  check_recomposed("s = Sigmoid x; Mul x s; return y s", "Sigmoid Swish");

  check_missed("s = Sigmoid x; Mul z s", "Swish");
  check_missed("s = HardSigmoid x; Mul x s", "Swish");
  check_missed(gate + "m = Mul z c; Div m 6.0", "Swish");
  check_missed(gate + "m = Mul x c; Div 6.0 m", "Swish");
  check_missed(gate + "m = Mul x c; Div m float32[1,1,1]:6", "Swish");
  check_missed("a = Add x 3.0; c = Clip a 0.0; m = Mul x c; Div m 6.0", "Swish");
}

TEST_CASE("GELU is recognized in each order of its factors") {
  const std::string erf = "d = Div x 1.4142135; e = Erf d; g = Add e 1.0; ";
  const std::string tanh =
      "; k = Mul c 0.044715; a = Add x k; u = Mul a 0.7978846; t = Tanh u; g = Add 1.0 t; ";
  for (const std::string& gate :
       {erf, "c = Pow x 3.0" + tanh, "c = Pow x 3" + tanh, "s = Mul x x; c = Mul x s" + tanh}) {
    check_recomposed(gate + "m = Mul x g; Mul m 0.5", "Gelu");
    check_recomposed(gate + "m = Mul 0.5 x; Mul m g", "Gelu");
    check_recomposed(gate + "m = Div g 2.0; Mul x m", "Gelu");
    check_missed(gate + "m = Mul z g; Mul m 0.5", "Gelu");
    check_missed(gate + "m = Mul x g; Mul m 0.501", "Gelu");
  }
  check_missed("d = Div x 1.414; e = Erf d; g = Add e 1.0; m = Mul x g; Mul m 0.5", "Gelu");
  check_missed("c = Pow x 2" + tanh + "m = Mul x g; Mul m 0.5", "Gelu");
}

std::string root_mean_square(const std::string& axes) {
  return "s = Pow d 2.0; v = ReduceMean s " + axes + "; e = Add v 0.001; r = Sqrt e; ";
}

TEST_CASE("the normalizations are recognized, with their scale and bias") {
  const std::string centered =
      "m = ReduceMean x [-1]; d = Sub x m; " + root_mean_square("[1]") + "n = Div d r; ";
  check_recomposed(centered + "k = Mul n float32[8]; Add k float32[8]~2",
                   "fourlane.LayerNormalization");
  check_recomposed(centered + "k = Add n float32[8]; Mul k float32[8]~2",
                   "fourlane.LayerNormalization Mul");
  check_recomposed(centered + "Mul n float32[3,1]", "fourlane.LayerNormalization Mul");
  check_recomposed(centered + "Mul n float32[8]; return y n", "fourlane.LayerNormalization Mul");
  check_recomposed("d = Identity x; " + root_mean_square("[0,1]") +
                       "i = Reciprocal r; n = Mul d i; Mul float32[8] n",
                   "fourlane.RmsNormalization");
  // The scale makes the result wider.
  check_rewrite(
      "input d float32[3,1]; " + root_mean_square("[-1]") + "n = Div d r; Mul n float32[8]",
      "fourlane.RmsNormalization");

  check_missed("d = Identity x; " + root_mean_square("[0]") + "Div d r", "Normalization");
  check_missed("d = Identity x; " + root_mean_square("[-1]") + "Div z r", "Normalization");
  check_missed("d = Slice x [0] [3] [1]; " + root_mean_square("[-1] keepdims=0") + "Div d r",
               "Normalization");
  check_missed("m = ReduceMean x [0]; d = Sub x m; " + root_mean_square("[1]") + "Div d r",
               "LayerNormalization");
  check_missed("m = ReduceMean z [1]; d = Sub x m; " + root_mean_square("[1]") + "Div d r",
               "LayerNormalization");
}

// As PyTorch exports it, from the inputs "b" (for y) and "a" (for x).
std::string atan2_with(const std::string& zero, const std::string& pi) {
  return "q = Div b a; t = Atan q; up = Add t " + pi + "; down = Sub t " + pi + "; g = Greater b " +
         zero + "; w = Where g up down; l = Less a " + zero + "; Where l w t";
}

TEST_CASE("PyTorch's atan2 is computed as that function, unless the precision is exact") {
  const std::string edges = "input b [0.0,-0.0,0,1]; input a [-1.0,-1,0,-0.0]; ";
  CHECK_EQ(outputs_at(Precision::standard, edges + atan2_with("0.0", "3.14159274")),
           "float32[4]:3.14159,-3.14159,0,1.5708");
  CHECK_EQ(outputs_at(Precision::exact,
                      "input b [0.0]; input a [-1.0]; " + atan2_with("0.0", "3.14159274")),
           "float32[1]:-3.14159");
  CHECK_EQ(
      outputs_at(Precision::standard, "input b float64[1]:0; input a float64[1]:-1; " +
                                          atan2_with("float64[]:0", "float64[]:3.141592653589793")),
      "float64[1]:3.14159");
  // In float16, 0xbc00 is -1 and 0x4248 is pi.
  CHECK_EQ(
      outputs_at(Precision::standard, "input b float16[1]:0x0000; input a float16[1]:0xbc00; " +
                                          atan2_with("float16[]:0x0000", "float16[]:0x4248")),
      "float16[1]:0x4248");

  const std::string anywhere = "input b float32[5,7]; input a float32[7]; ";
  check_rewrite(anywhere + atan2_with("0.0", "3.14159274"), "fourlane.Atan2");
  for (const std::string& other : {atan2_with("0.5", "3.14159274"), atan2_with("0.0", "3.0")})
    CHECK_EQ(check_same_outputs(anywhere + other).find("Atan2"), std::string::npos);
}

}  // namespace
}  // namespace fourlane::test
