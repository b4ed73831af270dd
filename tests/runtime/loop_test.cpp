#include "tests/support/allocations.h"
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

// In these, `x` is computed, so that a loop may work in its memory.
const std::string computed = "input given int64[3]:1,2,3; x = Neg given; ";
const std::string scatter = "at = Reshape i [1]; b = ScatterElements a at [7]; ";

TEST_CASE("a loop overwrites a value only where nothing else can read it") {
  const std::string body = " body={ takes i c a; " + scatter;
  check_gives(computed + "Loop 2 _ x" + body + "return c b }", "int64[3]:7,7,-3");
  check_gives(computed + "Loop 0 _ x" + body + "return c b }", "int64[3]:-1,-2,-3");
  check_gives(computed + "y = Loop 2 _ x" + body + "return c b }; return y x",
              "int64[3]:7,7,-3 int64[3]:-1,-2,-3");
  check_gives(computed + "v = Slice x [0] [1]; y = Loop 1 _ x" + body + "return c b }; return y v",
              "int64[3]:7,-2,-3 int64[1]:-1");
  // The body reads the initial value too, or the carried one after it has changed it.
  check_gives(computed + "_ s = Loop 2 _ x" + body + "return c b x }",
              "int64[2,3]:-1,-2,-3,-1,-2,-3");
  check_gives(computed + "_ s = Loop 2 _ x" + body + "n = Neg a; return c b n }",
              "int64[2,3]:1,2,3,-7,2,3");
  check_gives(computed + "_ s = Loop 2 _ x" + body + "n = Sub b a; return c b n }",
              "int64[2,3]:8,0,0,0,9,0");
  check_gives(computed + "y z = Loop 2 _ x x body={ takes i c a k; " + scatter + "return c b k }",
              "int64[3]:7,7,-3 int64[3]:-1,-2,-3");
  check_gives("_ s = Loop 3 _ 0 body={ takes i c a; n = Neg i; return c a n }", "int64[3]:0,-1,-2");
}

TEST_CASE("a result may lie in the memory of any carried value") {
  check_gives(computed +
                  "y z = Loop 3 _ x [10,20,30] body={ takes i c a b; n = Neg a; m = Abs b; "
                  "return c m n }",
              "int64[3]:10,20,30 int64[3]:-1,-2,-3");
  check_gives(computed + "Loop 2 _ x body={ takes i c a; b = Slice a [1] [9]; return c b }",
              "int64[1]:-3");
  check_gives(computed + "Loop 2 _ x body={ takes i c a; b = Slice a [0] [-1]; return c b }",
              "int64[1]:-1");
  check_gives(computed + "y = Loop 2 _ x body={ takes i c a; return c a }; n = Neg y; return n x",
              "int64[3]:1,2,3 int64[3]:-1,-2,-3");
  check_gives(computed +
                  "e = Slice x [0] [0]; f = Neg e; y z = Loop 2 _ f f body={ takes i c a b; "
                  "n = Neg a; return c x n }; return y z x",
              "int64[3]:-1,-2,-3 int64[3]:1,2,3 int64[3]:-1,-2,-3");
}

TEST_CASE("a branch or an inner loop changes what a loop carries") {
  check_gives(computed +
                  "Loop 3 _ x body={ takes i c a; skips = Equal i 1; r = If skips "
                  "then_branch={ return a } else_branch={ " +
                  scatter + "return b }; return c r }",
              "int64[3]:7,-2,7");
  check_gives(computed +
                  "Loop 2 _ x body={ takes j d outer; r = Loop 2 _ outer body={ takes i c a; "
                  "at = Reshape i [1]; b = ScatterElements a at [7] reduction=add; return c "
                  "b }; return d r }",
              "int64[3]:13,12,-3");
}

TEST_CASE("a carried value grows by Concat") {
  const std::string body = " body={ takes i c a; n = Reshape i [1]; ";
  Session session(load_text("input count 0; " + computed + "Loop count _ x" + body +
                            "b = Concat a n axis=0; return c b }"));
  for (const int count : {2, 2, 0, 70, 3}) {
    std::string expected = "int64[" + std::to_string(count + 3) + "]:-1,-2,-3";
    for (int i = 0; i < count; ++i) expected += "," + std::to_string(i);
    CHECK_EQ(run(session, std::to_string(count) + " [1,2,3]"), expected);
  }
  check_gives(computed + "Loop 2 _ x" + body +
                  "t = Concat a n axis=0; b = Concat t n [9] axis=0; return c b }",
              "int64[9]:-1,-2,-3,0,0,9,1,1,9");
  check_gives(
      computed + "Loop 2 _ x" + body + "t = Slice a [0] [1]; b = Concat t n axis=0; return c b }",
      "int64[2]:-1,1");
  check_gives(
      computed + "Loop 2 _ x" + body + "t = Slice a [1] [9]; b = Concat t n axis=0; return c b }",
      "int64[3]:-3,0,1");
  check_gives(computed + "y z = Loop 2 _ x [0]" +
                  " body={ takes i c a k; p = Concat a [5] axis=0; "
                  "q = Concat a [6] axis=0; return c p q }",
              "int64[5]:-1,-2,-3,5,5 int64[5]:-1,-2,-3,5,6");
  check_gives(
      "Loop 2 _ int64[2,1]:1,2 body={ takes i c a; b = Concat a int64[2,1]:3,4 axis=1; "
      "return c b }",
      "int64[2,3]:1,3,3,2,4,4");
}

TEST_CASE("a slice moves with the counter") {
  const std::string loop = "_ s = Loop 3 _ 0 body={ takes i c a; at = Reshape i [1]; ";
  const std::string matrix = "int64[2,4]:1,2,3,4,5,6,7,8";
  check_gives(loop + "e = Add at 2; w = Slice " + matrix + " at e [1]; return c a w }",
              "int64[3,2,2]:1,2,5,6,2,3,6,7,3,4,7,8");
  check_gives(loop + "b = Sub -1 at; e = Sub b 2; f = Cast b to=6; g = Cast e to=6; w = Slice " +
                  matrix + " f g [-1] [-1]; return c a w }",
              "int64[3,2,2]:4,3,8,7,3,2,7,6,2,1,6,5");
  check_gives(loop + "b = Concat at [1] axis=0; e = Add b 1; w = Slice " + matrix +
                  " b e; t = ReduceSum w keepdims=0; return c a t }",
              "int64[3]:2,6,0");
  // Too large to be copied.
  check_gives("r = Range 0 6000 1; " + loop +
                  "e = Add at 5000; w = Slice r at e; t = ReduceMax w keepdims=0; return c a t }",
              "int64[3]:4999,5000,5001");
  check_fails(loop + "w = Slice [1,2] at [1,1]; return c a w }", "badShape...Slice...one length");
}

TEST_CASE("a loop over a sequence or a moving slice keeps its plan") {
  for (const std::string read :
       {"w = SequenceAt q i", "at = Reshape i [1]; e = Add at 1; w = Slice r at e"}) {
    Session session(
        load_text("input n 0; r = Range 0 n 1; q = SplitToSequence r; Loop n _ [0] "
                  "body={ takes i c a; " +
                  read + "; b = Add a w; return c b }"));
    CHECK_EQ(run(session, "100"), "int64[1]:4950");
    const size_t before = allocation_count();
    session.run();
    CHECK_EQ(allocation_count(), before);
  }
}

TEST_CASE("a body that reads a captured value while it is planned leaves it unknown outside") {
  Session session(load_text(R"(
      input given int64[1]:1
      size = Neg given
      s = Loop 1 _ 0 body={ takes i c a; z = Expand 1 size; b = ReduceSum z keepdims=0; return c b }
      Add s size)"));
  CHECK_EQ(run(session, "[-2]"), "int64[1]:4");
  CHECK_EQ(run(session, "[-3]"), "int64[1]:6");
}

}  // namespace
}  // namespace fourlane::test
