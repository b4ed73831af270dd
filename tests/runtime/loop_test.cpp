#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a loop carries values, stacks others, and reads from around it") {
  check_gives(
      "step = Neg [1,2]; last all = Loop 3 _ [0,0] body={ takes i c a; b = Sub a step; n = Add b "
      "i; return c b n }",
      "int64[2]:3,6 int64[3,2]:1,2,3,5,5,8");
  check_gives("x y = Loop 3 _ [1] [2,3] body={ takes i c a b; return c b a }",
              "int64[2]:2,3 int64[1]:1");
  check_gives("Loop 2 _ [7] body={ takes i c a; b = Concat a a axis=0; return c b }",
              "int64[4]:7,7,7,7");
  check_gives(
      "Loop 2 _ 0 body={ takes i c a; s = Loop 3 _ a body={ takes j d b; t = Add b i; return d t "
      "}; return c s }",
      "int64[]:3");
}

TEST_CASE("one session runs a loop for as long as each run's data says") {
  Session session(load_text(R"(
      input limit 0; input start 1
      go = Less start limit
      last all = Loop _ go start body={ takes i c a; b = Add a a; more = Less b limit; return more b b }
      size = Shape all
      return last size)"));
  for (int round = 0; round < 2; ++round) {
    CHECK_EQ(run(session, "20 1"), "int64[]:32 int64[1]:5");
    CHECK_EQ(run(session, "20 3"), "int64[]:24 int64[1]:3");
    CHECK_EQ(run(session, "0 3"), "int64[]:3 int64[1]:0");
    CHECK_EQ(run(session, "40 2"), "int64[]:64 int64[1]:5");
  }
}

TEST_CASE("a loop of no iterations gives its initial values, and empty stacks of the right shape") {
  check_gives("a all = Loop 0 _ [1,2] body={ takes i c a; return c a a }",
              "int64[2]:1,2 int64[0,2]");
  check_gives(
      "s all = Scan [1] int64[0,1] num_scan_inputs=1 body={ takes s x; t = Add s x; return t t }",
      "int64[1]:1 int64[0,1]");
  // No plan tells the shape of a slice by the turn's number.
  check_gives(
      "Loop 0 _ body={ takes i c; at = Reshape i [1]; s = Slice [1,2] at [9]; return c s:2 }",
      "int64[0,2]");
}

TEST_CASE("a loop names what goes wrong, and the session still works") {
  check_fails("_ all = Loop 2 _ [1] body={ takes i c a; b = Concat a a axis=0; return c b b }",
              "badShape...Loop...changes its shape");
  check_fails("Loop 2 _ [1] body={ takes i c a; b = Cast a to=1; return c b }",
              "badType...int64...float32");
  check_fails("Loop 2 _ [1] body={ takes i a; return a }", "badModel...3 inputs");
  check_fails("Loop 2 bool[2]:1,1 [1] body={ takes i c a; return c a }", "badShape...condition");
  Session session(
      load_text("input n 0; Loop n _ body={ takes i c; x = Gather [5,6] i; return c x }"));
  check_mentions(run(session, "3"), "badIndex...Gather...index 2");
  CHECK_EQ(run(session, "2"), "int64[2]:5,6");
}

TEST_CASE("the iterations of all loops in a run count against one limit") {
  Session session(load_text(
      "input n 0; Loop n _ 0 body={ takes i c a; s = Loop 4 _ a body={ takes j d b; t = Add b 1; "
      "return d t }; return c s }",
      {.max_loop_iterations = 10}));
  for (int round = 0; round < 2; ++round) {
    CHECK_EQ(run(session, "2"), "int64[]:8");
    check_mentions(run(session, "3"), "limit...Loop...10 loop iterations");
  }
}

TEST_CASE("Scan follows its axes and directions") {
  const std::string sums = " num_scan_inputs=1 body={ takes s x; t = Add s x; return t t }";
  check_gives(
      "s all = Scan [0,0] int64[2,3]:1,2,3,4,5,6 scan_input_axes=[-1] scan_input_directions=[1] "
      "scan_output_axes=[1] scan_output_directions=[1]" +
          sums,
      "int64[2]:6,15 int64[2,3]:6,5,3,15,11,6");
  check_gives("opset 8; s all = Scan [1,2] [0,10] int64[2,2]:1,2,3,4" + sums,
              "int64[2]:1,17 int64[2,2]:1,0,13,17");
  check_fails("Scan [1,2] [1,2,3] num_scan_inputs=2 body={ takes a b; return a }",
              "badShape...one length...2 and 3");
}

TEST_CASE("a loop's counter and condition have the ranks that its body declares") {
  check_gives("is cs = Loop 2 bool[]:1 body={ takes i:1 c:1; return c i c }",
              "int64[2,1]:0,1 bool[2,1]:1,1");
  check_gives("is cs = Loop [2] bool[1]:1 body={ takes i:[] c:[]; return c i c }",
              "int64[2]:0,1 bool[2]:1,1");
  // The body gives its next condition in another rank than it takes.
  check_gives("Loop _ _ body={ takes i c:1; more = Less i 1; return more c }", "bool[2,1]:1,1");
  check_gives("Loop 0 _ body={ takes i:1 c; return c i }", "int64[0,1]");
  check_gives(
      "ir_version 3; Loop 2 _ body={ constant w 5; takes w:[] i:1 c; n = Add i w; return c n }",
      "int64[2,1]:5,6");
}

TEST_CASE("a direction of Scan is 0 or 1") {
  const std::string rows = " num_scan_inputs=1 body={ takes r; return r }";
  check_fails("Scan [1,2] scan_input_directions=[2]" + rows,
              "badAttribute...Scan...0 or 1, but is 2");
  check_fails("Scan [1,2] scan_output_directions=[-1]" + rows, "badAttribute...0 or 1, but is -1");
  check_fails("opset 8; Scan _ int64[1,2]:1,2 directions=[2]" + rows, "badAttribute...0 or 1");
}

}  // namespace
}  // namespace fourlane::test
