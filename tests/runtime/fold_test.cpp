#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

TEST_CASE("nodes on constants are folded, in branches too") {
  check_rewrite("input x float32[2]; a = Exp float32[2,2]; b = ReduceSum a [0]; Sub x b", "Sub");
  check_rewrite("a b = Split float32[4]; c = Neg b; return a b c", "");
  check_rewrite("input c bool[]:0; If c then_branch={ t = Neg [1] } else_branch={ e = Abs [-2] }",
                "fourlane.If{}{}");
}

TEST_CASE("folding does not write over a constant that is read again") {
  check_gives("constant w [1.0,2]; a = Neg w; b = Add w a; return b w",
              "float32[2]:0,0 float32[2]:1,2");
}

TEST_CASE("a large tensor made from a small one is not folded") {
  check_rewrite("big = Expand 1.0 [1000,1000]; ReduceSum big", "Expand ReduceSum");
}

TEST_CASE("an input with a default is not a constant") {
  check_rewrite("input x float32[1]:5; constant x [1.0]; Neg x", "Neg");
}

TEST_CASE("a constant node that cannot run fails only if its branch is taken") {
  Session session(load_text(
      "input c bool[]:0; If c then_branch={ t = Gather [1,2] [5] } else_branch={ e = Neg [1] }"));
  CHECK_EQ(run(session, "bool[]:0"), "int64[1]:-1");
  check_mentions(run(session, "bool[]:1"), R"(badIndex: Gather node "t"...index 5)");
  CHECK_EQ(run(session, "bool[]:0"), "int64[1]:-1");
}

}  // namespace
}  // namespace fourlane::test
