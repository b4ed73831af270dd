#include "api/device_api.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

size_t allocations_of_run(Session& session, std::string_view feeds) {
  size_t i = 0;
  for (const std::string& feed : split(feeds, " "))
    session.set_input(i++, parse_tensor(feed).view());
  const size_t before = allocation_count();
  session.run();
  return allocation_count() - before;
}

TEST_CASE("one session runs more shapes than it keeps plans for") {
  Session session(
      load_text("input x float32[1]; n = Size x; r = Range 0 n 1; s = ReduceSum r; t = Shape x; "
                "Concat s t axis=0"));
  for (int round = 0; round < 2; ++round) {
    for (const int n : {3, 1, 0, 5000, 3, 7, 8, 9, 10, 11, 12, 13, 1}) {
      CHECK_EQ(run(session, "float32[" + std::to_string(n) + "]"),
               "int64[2]:" + std::to_string(n * (n - 1) / 2) + "," + std::to_string(n));
    }
  }
}

TEST_CASE("a run that finds its plan allocates nothing, and the stalest plan goes first") {
  Session session(load_text("input x float32[1,2]; p = MatMul x float32[2,2]; Tanh p"));
  const auto allocations = [&](int rows) {
    return allocations_of_run(session, "float32[" + std::to_string(rows) + ",2]");
  };
  for (int rows = 1; rows <= 8; ++rows) CHECK_GT(allocations(rows), 0);
  for (int rows = 8; rows >= 1; --rows) CHECK_EQ(allocations(rows), 0);
  CHECK_GT(allocations(9), 0);
  CHECK_EQ(allocations(1), 0);
  CHECK_GT(allocations(8), 0);
}

// Both conditions are computed, in memory that later steps reuse.
const char* const nested_branches = R"(
    input x float32[2]
    doubled = Add x x
    total = ReduceSum doubled
    positive = Greater total 0.0
    chosen = If positive then_branch={
      squared = Mul doubled doubled
      peak = ReduceMax squared
      large = Greater peak 50.0
      t = If large then_branch={ a = Tile squared [300]; b = ReduceSum a } else_branch={ return squared }
    } else_branch={
      e = Neg doubled
    }
    Add chosen total)";

TEST_CASE("nested branches follow the data, whichever path came before") {
  const char* const feeds[] = {"[1.0,2]", "[1.0,5]", "[-1.0,-2]"};
  const char* const results[] = {"float32[2]:10,22", "float32[1]:31212", "float32[2]:-4,-2"};
  for (const bool optimize : {false, true}) {
    const Model model = load_text(nested_branches, {"", optimize});
    for (int order = 0; order < 81; ++order) {
      CAPTURE(order);
      Session session(model);
      for (const int place : {1, 3, 9, 27}) {
        CHECK_EQ(run(session, feeds[order / place % 3]), results[order / place % 3]);
      }
    }
  }
}

TEST_CASE("switching between known paths allocates nothing") {
  Session session(load_text(nested_branches));
  for (const char* x : {"[1.0,2]", "[1.0,5]", "[-1.0,-2]"})
    CHECK_GT(allocations_of_run(session, x), 0);
  for (const char* x : {"[1.0,6]", "[2.0,1]", "[-3.0,1]"})
    CHECK_EQ(allocations_of_run(session, x), 0);
}

TEST_CASE("shapes may come from the values of inputs") {
  Session session(load_text(R"(
      input x float32[4]
      input shape int64[2]:2,2
      input end int64[1]:1
      n = Neg x
      r = Reshape n shape
      Slice r [0] end)"));
  CHECK_EQ(run(session, "[1.0,2,3,4] [2,2] [1]"), "float32[1,2]:-1,-2");
  CHECK_EQ(run(session, "[1.0,2,3,4] [4,1] [1]"), "float32[1,1]:-1");
  CHECK_EQ(run(session, "[5.0,6,7,8] [2,2] [2]"), "float32[2,2]:-5,-6,-7,-8");
  check_mentions(run(session, "[1.0,2,3,4] [3,1] [1]"), R"(badShape: Reshape node "r")");
  CHECK_EQ(run(session, "[5.0,6,7,8] [2,2] [1]"), "float32[1,2]:-5,-6");
}

TEST_CASE("a tensor is not written over while anything can still read it") {
  const std::string start = "n = Neg [1.0,2]\n";
  check_gives(start + "Abs n; return y n", "float32[2]:1,2 float32[2]:-1,-2");
  check_gives(start + "v = Reshape n [2,1]; a = Abs n; Add a v", "float32[2,2]:0,1,-1,0");
  check_gives(start + "first = Slice n [0] [1]; Add n first", "float32[2]:-2,-3");
  check_gives(start + "Sum n [10.0,10] n", "float32[2]:8,6");
  check_gives(start + "v = Reshape n [2]; Sum n [10.0,10] v", "float32[2]:8,6");
  check_gives(start + "t = If bool[]:1 then_branch={ a = Abs n } else_branch={ return n }; Sub t n",
              "float32[2]:2,4");
  check_gives(start +
                  "t = If bool[]:1 then_branch={ return n } else_branch={ return n }\n"
                  "a = Abs t; Sub a n",
              "float32[2]:2,4");
  check_gives(start +
                  "p q = If bool[]:1 then_branch={ a = Abs n; return a a } "
                  "else_branch={ return n n }; m = Neg p; Sub m q",
              "float32[2]:-2,-4");
}

TEST_CASE("a fault in a step names the node, and the next run works") {
  Session session(load_text("input i int64[2]:0,0; lookup = Gather [10.0,20] i"));
  CHECK_EQ(run(session, "[1,2]"), R"(badIndex: Gather node "lookup" with float32[2], int64[2]: )"
                                  "index 2 is outside an axis of size 2");
  check_mentions(error_of([&] { session.output(0); }), "badInput...no outputs");
  CHECK_EQ(run(session, "[1,0]"), "float32[2]:20,10");
}

TEST_CASE("a branch may overwrite what nothing reads after it") {
  const std::string model =
      "input go bool[]:1; input x int64[2]:1,2; n = Neg x; m = Add x x; t = If go then_branch={ a "
      "= Abs n; b = Sub a n } else_branch={ return m }; Add t x";
  Session session(load_text(model));
  for (int round = 0; round < 2; ++round) {
    CHECK_EQ(run(session, "bool[]:1 [1,2]"), "int64[2]:3,6");
    CHECK_EQ(run(session, "bool[]:0 [2,3]"), "int64[2]:6,9");
  }
}

TEST_CASE("only inputs that are lent are overwritten") {
  const Model model = load_text("input x float32[2]; Neg x");
  for (const bool lends : {false, true}) {
    Session session(model);
    if (lends) DeviceApi::lend_inputs(session);
    CHECK_EQ(run(session, "[2.0,3]"), "float32[2]:-2,-3");
    CHECK_EQ(session.output(0).data == session.input(0, {2}), lends);
    // Pinning takes the loan back.
    session.pin_outputs();
    CHECK_EQ(run(session, "[1.0,2]"), "float32[2]:-1,-2");
    CHECK_EQ(run(session), "float32[2]:-1,-2");
  }
}

TEST_CASE("a run keeps its results while the arena grows at many guards") {
  std::string model = "input x bool[3]:1,0,1";
  std::string parts;
  for (int i = 0; i < 40; ++i) {
    model += "; a" + std::to_string(i) + " = NonZero x";
    parts += " a" + std::to_string(i);
  }
  Session session(
      load_text(model + "; all = Concat" + parts + " axis=1; ReduceSum all keepdims=0"));
  CHECK_EQ(run(session, "bool[3]:1,0,1"), "int64[]:80");
  CHECK_EQ(run(session, "bool[3]:1,1,1"), "int64[]:120");
}

}  // namespace
}  // namespace fourlane::test
