#include "tests/support/models.h"

namespace fourlane::test {
namespace {

const char* const two_outputs = R"(
    input a float32[1,2] as [batch,2]
    input b int64[]:1 as any
    p = Neg a
    q = Div 6 b
    return p q)";

TEST_CASE("a model describes its inputs and outputs") {
  const Model model = load_text(two_outputs);
  REQUIRE_EQ(model.inputs().size(), 2);
  REQUIRE_EQ(model.outputs().size(), 2);
  CHECK_EQ(model.inputs()[0].name, "a");
  CHECK_EQ(describe(model.inputs()[0].shape.value_or(std::vector<Dimension>())), "batch, 2");
  CHECK_FALSE(model.inputs()[1].shape.has_value());
  CHECK_EQ(model.outputs()[1].name, "q");
  CHECK(model.outputs()[1].type == DataType::int64);
  check_mentions(error_of([] { load_text(two_outputs, {"mmx"}); }), "unsupported...mmx");
}

TEST_CASE("a bad input is named, and the session works afterwards") {
  Session session(load_text(two_outputs));
  check_mentions(run(session, "float32[1,2]"), R"(badInput: input "b" is missing..."a", "b")");
  check_mentions(run(session, "[1]"), R"(badType: input "a" must be float32, but is int64)");
  check_mentions(run(session, "float32[1,3]"), R"(badShape: input "a"...[batch, 2]...[1, 3])");
  check_mentions(run(session, "float32[2]"), R"(badShape: input "a")");
  check_mentions(error_of([&] { session.input(2, {}); }), "badInput...no input 2");
  check_mentions(error_of([&] { session.input(1, {65536, 65536}); }), "limit");
  CHECK_EQ(run(session, "float32[1,2]:1,2 3"), "float32[1,2]:-1,-2 int64[]:2");
  check_mentions(error_of([&] { session.output(2); }), "badInput...no output 2");
}

TEST_CASE("a session computes only its outputs, and needs only their inputs") {
  const Model model = load_text(two_outputs);
  Session first(model, std::vector<size_t>{0});
  CHECK_EQ(run(first, "float32[1,2]:1,2"), "float32[1,2]:-1,-2");
  CHECK_EQ(run(first, "float32[1,2]:1,2 0"), "float32[1,2]:-1,-2");
  Session reordered(model, std::vector<size_t>{1, 0, 1});
  CHECK_EQ(run(reordered, "float32[0,2] 2"), "int64[]:3 float32[0,2] int64[]:3");
  check_mentions(error_of([&] { Session(model, std::vector<size_t>{2}); }),
                 "badInput...no output 2");
}

TEST_CASE("a default applies until its input is fed, and again once it is cleared") {
  const std::string text = "input x float32[1]; constant x [7.0]; Neg x";
  Session session(load_text(text));
  CHECK_EQ(run(session), "float32[1]:-7");
  CHECK_EQ(run(session, "[1.0]"), "float32[1]:-1");
  session.clear_input(0);
  CHECK_EQ(run(session), "float32[1]:-7");
  CHECK(load_text(text).inputs()[0].has_default);
  CHECK(load_text("ir_version 3; " + text).inputs().empty());
}

TEST_CASE("an input keeps its place and its contents, and can be fed from an output") {
  Session session(load_text("input x float32[2]; Add x x"));
  auto* x = static_cast<float*>(session.input(0, {2}));
  x[0] = 1;
  x[1] = 2;
  CHECK_EQ(run(session), "float32[2]:2,4");
  CHECK_EQ(session.input(0, {2}), x);
  CHECK_EQ(run(session), "float32[2]:2,4");
  session.set_input(0, session.output(0));
  CHECK_EQ(run(session), "float32[2]:4,8");
}

TEST_CASE("pinned outputs are known before a run, and outlive the model") {
  Session session(load_text("input x float32[1]; constant c [5.0]; n = Neg x; return n c"));
  session.set_input(0, parse_tensor("[1.0]").view());
  REQUIRE(session.pin_outputs());
  const TensorView computed = session.output(0);
  const TensorView constant = session.output(1);
  *static_cast<float*>(const_cast<void*>(constant.data)) = 9;
  CHECK_EQ(run(session, "[2.0]"), "float32[1]:-2 float32[1]:5");
  session.retire();
  CHECK_EQ(to_text(computed), "float32[1]:-2");
  CHECK_EQ(to_text(constant), "float32[1]:5");
}

TEST_CASE("pinned outputs stay in place whichever branch gives them") {
  Session session(load_text(R"(
      input c bool[]:1
      input x float32[1]
      If c then_branch={ t = Neg x } else_branch={ big = Tile x [1000]; e = ReduceSum big })"));
  CHECK_EQ(run(session, "bool[]:1 [1.0]"), "float32[1]:-1");
  CHECK_FALSE(session.pin_outputs());
  session.run();
  const TensorView y = session.output(0);
  run(session, "bool[]:0");
  CHECK_EQ(to_text(y), "float32[1]:1000");
}

TEST_CASE("an output that only passes an input on survives the feeding of that input") {
  Session session(load_text(
      "input x float32[1]; input before float32[1]; y = Sub x before; latest = Identity x\n"
      "return y latest"));
  CHECK_EQ(run(session, "[5.0] [0.0]"), "float32[1]:5 float32[1]:5");
  session.set_input(0, parse_tensor("[7.0,8]").view());
  session.set_input(1, session.output(1));
  CHECK_EQ(run(session), "float32[2]:2,3 float32[2]:7,8");
}

TEST_CASE("a profile has each node that does work, with its share of the clock") {
  Session session(load_text(
      "input x float32[2,3]; r = Reshape x [3,2]; p = MatMul r float32[2,16]; Softmax p"));
  run(session, "float32[2,3]");
  double ticks = 0;
  const Profile profile = session.profile([&] { return ++ticks; });
  REQUIRE_EQ(profile.steps.size(), 2);
  CHECK_EQ(profile.steps[0].name + profile.steps[0].kernel + profile.steps[1].op_type,
           "pMatMulSoftmax");
  CHECK(profile.steps[0].shape == Shape{3, 16});
  CHECK_EQ(profile.steps[1].milliseconds, 1);
  CHECK_EQ(profile.weight_bytes, 2 * 16 * sizeof(float) + 2 * sizeof(int64_t));
}

TEST_CASE("a description shows the graph after its rewrites") {
  CHECK_EQ(load_text("input x float32[1,2]; p = MatMul x float32[2,2]; c = Clip p -0.00001 1250.5; "
                     "LeakyRelu c alpha=0.01")
               .describe(),
           R"(%1 = input "x": float32
%2 = MatMul(%1, float32[2, 2], low=-1e-5, high=1250.5)  # MatMul node "p"
  takes %3
  %4 = LeakyRelu(%3, alpha=0.01)  # LeakyRelu node "y"
  gives %4
output "y" = %2
)");
}

TEST_CASE("a session that shrinks keeps its state, and needs its other inputs again") {
  const Carry carry[] = {{.output = 1, .input = 1}};
  Session session(load_text("input x [1] as [1]; input sum [0] as [1]; next = Add x sum; y = Neg "
                            "next; return y next"),
                  {}, carry);
  CHECK_EQ(run(session, "[2]"), "int64[1]:-2");
  CHECK(session.shrink());
  check_mentions(error_of([&] { session.output(0); }), "badInput...no outputs");
  check_mentions(run(session), "badInput...\"x\" is missing");
  CHECK_EQ(run(session, "[3]"), "int64[1]:-5");
  CHECK_FALSE(Session(load_text("Neg [1]")).shrink());
  CHECK(Session(load_text("Loop 2 _ body={ takes i c; x = RandomUniform shape=[1]; return c x }"))
            .shrink());
}

TEST_CASE("a session that releases its outputs runs again on the same inputs") {
  Session session(load_text(
      "input x [1] as [1]; Loop 3 _ x body={ takes i c sum; next = Add sum x; return c next }"));
  CHECK_EQ(run(session, "[2]"), "int64[1]:8");
  session.release_outputs();
  check_mentions(error_of([&] { session.output(0); }), "badInput...no outputs");
  CHECK_EQ(run(session), "int64[1]:8");
}

}  // namespace
}  // namespace fourlane::test
