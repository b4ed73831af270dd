#include "tests/support/models.h"

namespace fourlane::test {
namespace {

// The last `count` outputs feed the last `count` inputs.
std::vector<Carry> last_to_last(const Model& model, size_t count) {
  std::vector<Carry> pairs;
  for (size_t i = count; i > 0; --i)
    pairs.push_back({model.outputs().size() - i, model.inputs().size() - i});
  return pairs;
}

// Each turn feeds the first inputs. A session with states must give what one gives that is fed
// its states by hand, which start as the model's text has them.
void check_carries(const std::string& text, size_t count, const std::vector<std::string>& turns) {
  INFO(text);
  const OnnxFile file = write_onnx(text);
  for (const bool optimize : {true, false}) {
    const Model model = load_bytes(file.bytes, {.optimize = optimize});
    const std::vector<Carry> pairs = last_to_last(model, count);
    Session carrying(model, {}, pairs);
    Session by_hand(model);
    // The second round meets the plans and the memory of the first.
    for (int round = 0; round < 2; ++round) {
      std::vector<Tensor> states = file.feeds;
      for (const Carry& pair : pairs) carrying.set_input(pair.input, states[pair.input].view());
      for (const std::string& feeds : turns) {
        INFO(feeds);
        for (const Carry& pair : pairs) by_hand.set_input(pair.input, states[pair.input].view());
        const std::string expected = run(by_hand, feeds);
        std::string found = run(carrying, feeds);
        for (const Carry& pair : pairs) {
          found += (found.empty() ? "" : " ") + to_text(carrying.state(pair.input));
          states[pair.input] = Tensor(by_hand.output(pair.output));
        }
        CHECK_EQ(found, expected);
      }
    }
  }
}

const std::vector<std::string> tokens = {"float32[2,2,3,4]",   "float32[2,2,1,4]",
                                         "float32[2,2,1,4]~2", "float32[2,2,0,4]",
                                         "float32[2,2,20,4]",  "float32[2,2,1,4]~3"};

TEST_CASE("a cache that is a state gives the same as one that is fed, whoever reads it") {
  for (const std::string length : {"0", "2"}) {
    const std::string cache = " float32[2,2," + length + ",4]";
    const std::string one =
        "input x float32[2,2,1,4]; input past" + cache + "; all = Concat past x axis=-2; ";
    check_carries(one +
                      "t = Transpose all perm=[0,1,3,2]; s = MatMul x t; w = Softmax s; y = MatMul "
                      "w all; return y all",
                  1, tokens);
    check_carries(one + "y = Neg all; z = Abs past; n = Shape all; return y z n all", 1, tokens);
    check_carries(one + "y = Neg x; other = Concat past y axis=2; return other past all", 1,
                  tokens);
    check_carries(one + "y = Concat all x axis=2; z = Concat all all all axis=1; return z y", 1,
                  tokens);
    check_carries(one + "last = Slice all [-4] [99] [2]; return all last", 1, tokens);
    check_carries(one +
                      "y = Loop 2 _ x body={ takes i c a; s = ReduceSum all; b = Add a s; return c "
                      "b }; return y all",
                  1, tokens);
    const std::string two =
        "input x float32[2,2,1,4]; input k" + cache + "; input v" + cache + "~2; n = Neg x; ";
    check_carries(two + "y k2 v2 = Attention x x n _ k v is_causal=1", 2, tokens);
    check_carries(two + "k2 = Concat k x axis=2; v2 = Concat v n axis=2; return n v2 k2", 2,
                  tokens);
  }
}

TEST_CASE("a cache of half floats gives the same as one that is fed") {
  const std::vector<std::string> turns = {"float16[2,2,3,4]", "float16[2,2,1,4]",
                                          "float16[2,2,0,4]", "float16[2,2,9,4]"};
  for (const std::string length : {"0", "2"}) {
    const std::string cache = " float16[2,2," + length + ",4]";
    const std::string one = "input x float16[2,2,1,4]; input past" + cache +
                            "; n = Neg x; all = Concat past n axis=2; ";
    check_carries(one + "y = Abs all; s = Shape past; return y s all", 1, turns);
    check_carries(one + "t = Transpose past; return t past all", 1, turns);
    check_carries(one + "i = Cast past to=6; f = Cast past to=1; return i f all all", 1, turns);
    check_carries("input x float16[2,2,1,4]; input k" + cache + "; input v" + cache +
                      "~2; n = Neg x; y k2 v2 = Attention x x n _ k v is_causal=1",
                  2, turns);
  }
}

TEST_CASE("a cache of half floats starts empty, and is neither converted nor copied in a run") {
  const Model model = load_text(
      "input x float16[1,1,1,2] as [1,1,n,d]; input past float16[1,1,0,2] as [1,1,n,d]; n = Neg x; "
      "all = Concat past n axis=2; y = Shape all; return y all");
  Session session(model, {}, last_to_last(model, 1));
  CHECK_EQ(run(session, "float16[1,1,1000,2]"), "int64[4]:1,1,1000,2");
  CHECK_EQ(run(session, "float16[1,1,1,2]"), "int64[4]:1,1,1001,2");
  const Profile profile = session.profile([] { return 0.0; });
  std::string kernels;
  for (const Profile::Step& step : profile.steps) kernels += step.kernel + " ";
  CHECK_EQ(kernels, "Cast Neg Concat ");
  CHECK_LT(profile.activation_bytes, 2 * 8000);
  CHECK(session.state(1).type == DataType::float16);
}

TEST_CASE("a state of half floats is rounded from run to run only at the exact precision") {
  // 0x6800 is 2048, to which adding 1 changes nothing in float16. 0x6801 is 2050.
  const auto after_two_runs = [](Precision precision) {
    const Model model =
        load_text("input s float16[1]:0x0000; n = Add s float16[1]:0x3c00; return n n",
                  {.precision = precision});
    Session session(model, {}, last_to_last(model, 1));
    run(session, "float16[1]:0x6800");
    run(session);
    return to_text(session.state(0));
  };
  CHECK_EQ(after_two_runs(Precision::standard), "float16[1]:0x6801");
  CHECK_EQ(after_two_runs(Precision::exact), "float16[1]:0x6800");
}

TEST_CASE("a cache grows inside a branch, and for any type") {
  check_carries(
      "input uses bool[]:0; input x int8[1,2,1,3]; input past int8[1,2,0,3]; If uses then_branch={ "
      "t = Concat past x axis=2; return t } else_branch={ return x }",
      1,
      {"bool[]:0 int8[1,2,2,3]", "bool[]:1 int8[1,2,1,3]", "bool[]:1 int8[1,2,3,3]",
       "bool[]:0 int8[1,2,1,3]~2", "bool[]:1 int8[1,2,1,3]"});
}

TEST_CASE("grouped attention keeps the state of a batch whose prompts differ in length") {
  const std::string start =
      "input x float32[2,1,16]; input last int32[2]:0,0; input total int32[]:1; ";
  const std::string attention =
      "; y k2 v2 = com.microsoft:GroupQueryAttention x _ _ k v last total num_heads=4 "
      "kv_num_heads=2";
  const std::vector<std::string> turns = {
      "float32[2,3,16] int32[2]:2,0 int32[]:3", "float32[2,1,16] int32[2]:3,1 int32[]:4",
      "float32[2,2,16] int32[2]:5,3 int32[]:6", "float32[2,1,16] int32[2]:1,1 int32[]:2"};
  check_carries(start + "input k float32[2,2,0,2]; input v float32[2,2,0,2]" + attention, 2, turns);
  check_carries(start + "input k float32[2,2,8,2]; input v float32[2,2,8,2]" + attention, 2, turns);
}

TEST_CASE("grouped attention with an empty key reads the state of another layer") {
  const std::string layers =
      "input x float32[1,1,4]; input last int32[1]:0; input total int32[]:1; "
      "input k float32[1,2,0,2]; input v float32[1,2,0,2]; none = Identity float32[1,0,4]; "
      "y k2 v2 = com.microsoft:GroupQueryAttention x x x k v last total num_heads=2 "
      "kv_num_heads=2; ";
  for (const char* outputs : {"z", "z k3 v3"}) {
    check_carries(layers + outputs +
                      " = com.microsoft:GroupQueryAttention y none none k2 v2 last total "
                      "num_heads=2 kv_num_heads=2; return z k2 v2",
                  2,
                  {"float32[1,3,4] int32[1]:2 int32[]:3", "float32[1,1,4] int32[1]:3 int32[]:4",
                   "float32[1,2,4] int32[1]:5 int32[]:6"});
  }
}

TEST_CASE("states may swap, stay, or be constant") {
  check_carries(
      "input x [1.0]; input a [2.0,3]; input b [4.0]; input c [5.0]; input d [6.0]; constant k "
      "[7.0]; y = Add x a; return y b a c k",
      4, {"[1.0]", "[2.0]", "[3.0]"});
}

TEST_CASE("a state starts as zeros, with the batch of the others and no length") {
  const Model model = load_text(
      "input x float32[1,1,1,1] as [batch,1,n,1]; input past float32[1,1,0,1] as [batch,1,n,1]; "
      "input sum [0.0] as [1];"
      "all = Concat past x axis=2; y = ReduceSum all keepdims=0; next = Add sum y; return y all "
      "next");
  Session session(model, {}, last_to_last(model, 2));
  check_mentions(error_of([&] { session.state(1); }), "badInput...past...before a run");
  CHECK_EQ(run(session, "float32[2,1,1,1]:1,2"), "float32[]:3");
  CHECK_EQ(run(session, "float32[2,1,1,1]:3,4"), "float32[]:10");
  check_mentions(run(session, "float32[1,1,1,1]:9"), "badShape...Concat");
  CHECK_EQ(to_text(session.state(1)), "float32[2,1,2,1]:1,3,2,4");
  CHECK_EQ(to_text(session.state(2)), "float32[1]:13");
  session.clear_input(1);
  CHECK_EQ(run(session, "float32[1,1,1,1]:9"), "float32[]:9");
}

TEST_CASE("a first state takes its sizes by name, or else must be fed") {
  const auto first_state = [](const std::string& declared, const std::string& node) {
    const Model model = load_text("input x float32[1,1] as [time,batch]; input s float32[1,1] as " +
                                  declared + "; y = Neg x; next = " + node + "; return y next");
    Session session(model, {}, last_to_last(model, 1));
    const std::string result = run(session, "float32[1,2]:1,2");
    return result.starts_with("bad") ? result : to_text(session.state(1));
  };
  CHECK_EQ(first_state("[time,batch]", "Concat s x axis=0"), "float32[1,2]:1,2");
  CHECK_EQ(first_state("[1,batch]", "Add s x"), "float32[1,2]:1,2");
  check_mentions(first_state("[1,rows]", "Add s x"), "badInput...\"s\" must be fed");
}

TEST_CASE("grouped attention leaves the past as it was, for a run that fails later") {
  const Model model = load_text(
      "input x float32[1,1,16]; input last int32[1]:0; input total int32[]:1; input i 0;"
      "input k float32[1,2,0,2] as [1,2,n,2]; input v float32[1,2,0,2] as [1,2,n,2];"
      "y k2 v2 = com.microsoft:GroupQueryAttention x _ _ k v last total num_heads=4 kv_num_heads=2;"
      "z = Gather y i; return z k2 v2");
  Session session(model, {}, last_to_last(model, 2));
  run(session, "float32[1,3,16] int32[1]:2 int32[]:3 0");
  const std::string before = to_text(session.state(4));
  check_mentions(run(session, "float32[1,1,16]~2 int32[1]:1 int32[]:4 5"), "badIndex");
  CHECK_EQ(to_text(session.state(4)), before);
}

TEST_CASE("a step of a decoder copies no part of its cache") {
  const Model model = load_text(
      "input x float32[1,2,1,4]; input past float32[1,2,0,4] as [1,2,n,4]; all = Concat past x "
      "axis=2;"
      "t = Transpose all perm=[0,1,3,2]; s = MatMul x t; w = Softmax s; y = MatMul w all; return y "
      "all",
      {.threads = 1});
  Session session(model, {}, last_to_last(model, 1));
  for (int i = 0; i < 501; ++i) run(session, "float32[1,2,1,4]");
  double now = 0;
  const Profile profile = session.profile([&] { return ++now; });
  // The scores of both heads, and nothing as large as the 16,064 bytes of the cache beside itself.
  CHECK_LT(profile.activation_bytes, 16064 * 9 / 8 + 2 * 502 * 4 + 1000);
}

TEST_CASE("what cannot be a state is refused, and changes no state") {
  const Model model = load_text(
      "input x [1.0]; input a [1.0] as [n]; input b [1.0] as [1]; y = Cast x to=6; c = Add a 1.0; "
      "d = Neg x; return y c d");
  const auto refusal = [&](const std::vector<Carry>& pairs) {
    return error_of([&] { const Session session(model, {}, pairs); });
  };
  check_mentions(refusal({{0, 1}}), "badType...int32...float32");
  check_mentions(refusal({{1, 1}, {2, 1}}), "badInput...two outputs");
  check_mentions(refusal({{3, 1}}), "badInput...output 3");
  Session session(model, {}, last_to_last(model, 2));
  CHECK_EQ(run(session, "[5.0] [1.0]"), "int32[1]:5");
  check_mentions(run(session, "[5.0,6]"), "badShape...\"d\" cannot feed...\"b\"");
  CHECK_EQ(to_text(session.state(1)), "float32[1]:2");
  check_mentions(error_of([&] { session.state(0); }), "badInput...no output feeds");
}

}  // namespace
}  // namespace fourlane::test
