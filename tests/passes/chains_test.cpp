#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// More elements than one strip, in rows that do not divide it.
const std::string large = "input x float32[2,61,37]; ";

TEST_CASE("elementwise nodes run as one, with any other operands on either side") {
  for (const char* shape :
       {"[]", "[37]", "[1,1,37]", "[61,37]", "[2,61,37]", "[61,1]", "[3,1,1,1]"}) {
    check_rewrite(large + "input z float32" + shape +
                      "~2; a = Sub z x; b = Tanh a; c = Max b z; d = Clip c -0.5 0.5; Sub x d",
                  "fourlane.Chain{Sub Tanh Max Clip Sub}");
  }
  check_rewrite(large + "a = Mul x float32[37]; Add a float32[61,37]", "fourlane.Chain{Mul Add}");
  check_rewrite(large + "a = Mul x x; Sqrt a", "fourlane.Chain{Mul Sqrt}");
  check_rewrite("input x float32[3]; a = Neg x; Exp a", "fourlane.Chain{Neg Exp}");
}

TEST_CASE("a chain may overwrite an operand that it reads again") {
  check_rewrite(large + "t = Softmax x; a = Exp t; b = Mul a t; Sub b t",
                "Softmax fourlane.Chain{Exp Mul Sub}");
}

TEST_CASE("a chain ends at a value that is read twice, and at another type") {
  check_rewrite(large + "a = Neg x; b = Exp a; return a b", "Neg Exp");
  check_rewrite(large + "a = Neg x; Mul a a", "Neg Mul");
  check_rewrite("input x [1,2]; a = Neg x; Abs a", "Neg Abs");
  check_rewrite(large + "input low 0.0; a = Neg x; Clip a low", "Neg Clip");
  check_fails(large + "a = Neg x; b = Add a float32[5]; Exp b", "badShape...Add node \"b\"");
}

TEST_CASE("a product applies the activations after it, and those with one constant") {
  const std::string rest = "; a = Gelu p; b = Sub 2.0 a; Div b 3.0";
  check_rewrite(large + "p = MatMul x float32[37,70]" + rest, "fourlane.MatMul{Gelu Sub Div}");
  check_rewrite(large + "m = MatMul x float32[37,70]; p = Add m float32[61,1]" + rest,
                "fourlane.MatMul{Gelu Sub Div}");
  check_rewrite(large + "p = MatMul x float32[37,5]; a = Tanh p; Mul a float32[5]",
                "fourlane.MatMul{Tanh} Mul");
  check_rewrite("input x float32[0,3]; p = MatMul x float32[3,2]" + rest,
                "fourlane.MatMul{Gelu Sub Div}");
  for (const std::string node :
       {"Conv x float32[4,4,3,3]", "Conv x float32[4,2,3,3] group=2",
        "Conv x float32[4,1,3,3] group=4", "ConvTranspose x float32[4,4,2,2]"}) {
    check_rewrite(("input x float32[2,4,9,8]; p = " + node).append(rest),
                  "fourlane." + split(node, " ")[0] + "{Gelu Sub Div}");
  }
}

}  // namespace
}  // namespace fourlane::test
