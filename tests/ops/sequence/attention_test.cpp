#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// With equal keys, a query gives the mean of the values that it sees.
const std::string uniform =
    "Attention float32[1,1,2,1] float32[1,1,3,1]:0,0,0 float32[1,1,3,1]:3,6,12 ";

TEST_CASE("each kind of mask hides its keys, and a query that sees none gives zeros") {
  check_gives(uniform + "is_causal=1", "float32[1,1,2,1]:3,4.5");
  check_gives(uniform + "bool[2,3]:0,0,0,0,1,1", "float32[1,1,2,1]:0,9");
  check_gives(uniform + "bool[3]:0,1,1 is_causal=1", "float32[1,1,2,1]:0,6");
  check_gives(uniform + "float32[2,1]:-inf,0", "float32[1,1,2,1]:0,7");
  check_gives(uniform + "bool[2]:1,1", "float32[1,1,2,1]:4.5,4.5");
  check_gives(uniform + "_ _ _ [0]", "float32[1,1,2,1]:0,0");
  check_gives(uniform + "_ _ _ [3] is_causal=1", "float32[1,1,2,1]:4.5,7");
  check_gives(uniform + "_ _ _ [1] is_causal=1", "float32[1,1,2,1]:0,3");
  check_fails(uniform + "_ _ _ [4]", "badIndex...length of 4");
  check_fails(uniform + "bool[3,3]:1,1,1,1,1,1,1,1,1", "badShape");
}

TEST_CASE("padding is not read, and an empty past is no past") {
  check_gives("Attention float32[1,1,1,1] float32[1,1,2,1]:0,nan float32[1,1,2,1]:5,nan _ _ _ [1]",
              "float32[1,1,1,1]:5");
  check_gives("y k = " + uniform + "_ float32[1,1,0,1] float32[1,1,0,1]",
              "float32[1,1,2,1]:7,7 float32[1,1,3,1]:0,0,0");
}

TEST_CASE("Attention over several tiles matches its definition") {
  const std::string model = R"(
      q = Identity float32[2,4,67,5]; k = Identity float32[2,1,71,5]; v = Identity float32[2,1,71,9]
      bias = Identity float32[4,67,71]
      fused = Attention q k v bias scale=0.75
      t = Transpose k perm=[0,1,3,2]; a = MatMul q t; b = Mul a 0.75; c = Add b bias
      w = Softmax c; plain = MatMul w v
      d = Sub fused plain; e = Abs d; ReduceMax e keepdims=0)";
  check_close(model, {}, {0}, {1e-6});
}

TEST_CASE("a rotary embedding refuses a position outside its tables") {
  const std::string rotary =
      "RotaryEmbedding float32[1,1,1,2]:1,2 float32[2,1]:1,0 float32[2,1]:0,1 int64[1,1]:";
  check_gives(rotary + "1", "float32[1,1,1,2]:-2,1");
  check_fails("RotaryEmbedding float32[1,1,3,2] float32[2,1] float32[2,1] int64[1,1]:0",
              "badShape");
  check_fails(rotary + "2", "badIndex");
  check_fails(rotary + "-1", "badIndex");
}

// A node that gives its scores as well computes every one of them.
TEST_CASE("causal attention gives the same when it skips the keys that a tile cannot see") {
  const std::string inputs =
      "opset 24; input q float32[2,4,53,6]; input k float32[2,2,70,6]; input v "
      "float32[2,2,70,21]; ";
  for (const char* rest :
       {"", "float32[53,70]", "_ _ _ [70,20]", "_ float32[2,2,9,6] float32[2,2,9,21]"}) {
    const std::string node = " = Attention q k v " + std::string(rest) + " is_causal=1";
    INFO(node);
    for (const std::string& set : instruction_sets()) {
      const Tensor whole = first_output(inputs + "y _ _ scores" + node, {set});
      const Tensor skipping = first_output(inputs + "y" + node, {set});
      CHECK_CLOSE(skipping.elements<float>(), to_doubles(whole.elements<float>()), {1e-6, 1e-6});
    }
  }
}

TEST_CASE("GroupQueryAttention has a window only where it is causal") {
  const std::string grouped =
      "com.microsoft:GroupQueryAttention float32[1,3,1] float32[1,3,1]:0,0,0 float32[1,3,1]:3,6,12 "
      "_ _ int32[1]:2 int32[]:3 num_heads=1 kv_num_heads=1 ";
  check_gives(grouped + "local_window_size=2", "float32[1,3,1]:3,4.5,9");
  check_gives(grouped + "causal=0 local_window_size=-1", "float32[1,3,1]:7,7,7");
  check_fails(grouped + "causal=0 local_window_size=2",
              "badAttribute...local_window_size...causal");
}

TEST_CASE("GroupQueryAttention normalizes each head of the queries and of the new keys") {
  const std::string inputs =
      "input q float32[1,3,8]; input k float32[1,3,4]~2; "
      "input v float32[1,3,4]~3; constant qw float32[2]:0.5,2; constant kw float32[2]:3,-1; opset "
      "23; ";
  const std::string rest =
      " v float32[1,2,2,2] float32[1,2,2,2]~2 int32[1]:4 int32[]:5 "
      "float32[5,1] float32[5,1]~2 ";
  const std::string sizes = " num_heads=4 kv_num_heads=2 do_rotary=1 qk_norm_epsilon=0.1";
  const Tensor apart = first_output(
      inputs +
          "a = Reshape q [1,3,4,2]; b = RMSNormalization a qw epsilon=0.1; c = Reshape b [1,3,8]; "
          "d = Reshape k [1,3,2,2]; e = RMSNormalization d kw epsilon=0.1; f = Reshape e [1,3,4]; "
          "com.microsoft:GroupQueryAttention c f" +
          rest + sizes,
      {});
  const std::string fused = inputs + "com.microsoft:GroupQueryAttention q k" + rest;
  check_close(fused + "_ _ _ _ _ qw kw" + sizes, apart.shape(), to_doubles(apart.elements<float>()),
              {1e-6, 1e-6});
  check_fails(fused + "_ _ _ _ _ qw" + sizes, "badModel...given together");
  check_fails(fused + "_ _ _ _ _ qw float32[3]" + sizes, "badShape...weights of a norm");
}

TEST_CASE("GroupQueryAttention with an empty key reads a cache that already has the new tokens") {
  const std::string shared =
      "com.microsoft:GroupQueryAttention float32[1,2,1] float32[1,0,1] float32[1,0,1] ";
  const std::string cache = "float32[1,1,3,1]:0,0,0 float32[1,1,3,1]:3,6,12 ";
  const std::string heads = " num_heads=1 kv_num_heads=1";
  check_gives(shared + cache + "int32[1]:2 int32[]:3" + heads, "float32[1,2,1]:4.5,7");
  check_gives("y k v = " + shared + cache + "int32[1]:2 int32[]:3" + heads,
              "float32[1,2,1]:4.5,7 float32[1,1,3,1]:0,0,0 float32[1,1,3,1]:3,6,12");
  check_gives(shared + cache + "int32[1]:1 int32[]:2" + heads, "float32[1,2,1]:3,4.5");
  check_fails(shared + cache + "int32[1]:3 int32[]:3" + heads, "badIndex");
  check_fails(shared + cache + "int32[1]:0 int32[]:3" + heads, "badIndex...2 new tokens");
  check_fails(shared + cache + "int32[1]:3 int32[]:4" + heads, "badShape");
  check_fails(shared + "_ _ int32[1]:1 int32[]:2" + heads, "badShape");
}

}  // namespace
}  // namespace fourlane::test
