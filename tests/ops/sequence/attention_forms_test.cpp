// The forms of attention that onnxruntime-web cannot run, and the errors of those that it can.
#include <cmath>

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// Checks the first output of one model against that of another.
void check_same(const std::string& model, const std::string& reference) {
  const Tensor expected = first_output(reference, {});
  check_close(model, expected.shape(), to_doubles(expected.elements<float>()), {1e-5, 1e-5});
}

const std::string grouped_heads =
    "opset 23; input q float32[2,4,5,6]; input k float32[2,2,7,6]; input v float32[2,2,7,3]; "
    "input mask float32[5,7]; ";
const std::string flex = grouped_heads + "ai.onnx.preview:FlexAttention q k v ";

TEST_CASE("FlexAttention is fused if it has no modifier, or one that adds a mask") {
  check_rewrite(flex + "scale=0.3", "Attention");
  const std::string masked = flex + "score_mod={ takes s; t = Add s mask; return t }";
  check_mentions(check_same_outputs(masked), "Attention");
  check_same(masked, grouped_heads + "Attention q k v mask");
}

TEST_CASE("FlexAttention gives its modifiers the type of softmax_precision") {
  check_same(flex + "softmax_precision=11 scale=0.5 " +
                 "prob_mod={ takes p; t = Mul p float64[]:2; return t }",
             grouped_heads + "twice = Add v v; Attention q k twice scale=0.5");
  check_fails(flex + "score_mod={ takes s; return s s }", "badModel...one output");
  check_fails(flex + "prob_mod={ takes s t; return s }", "badModel...1 inputs");
  check_fails(
      "ai.onnx.preview:FlexAttention float32[1,3,1,1] float32[1,2,1,1] float32[1,2,1,1] "
      "score_mod={ takes s; return s }",
      "badShape");
}

TEST_CASE("MultiHeadAttention takes its inputs packed") {
  const std::string parts =
      "input q float32[2,5,3,1,4]; input k float32[2,5,3,1,4]~2; input v float32[2,5,3,1,4]~3; "
      "a = Reshape q [2,5,12]; b = Reshape k [2,5,12]; c = Reshape v [2,5,12]; "
      "all = Concat q k v axis=3; both = Concat k v axis=3; com.microsoft:MultiHeadAttention ";
  const std::string rest = " float32[36] int32[2]:5,3 num_heads=3";
  check_same(parts + "all _ _" + rest, parts + "a b c" + rest);
  check_same(parts + "a both _" + rest, parts + "a b c" + rest);
  check_fails(parts + "both _ _" + rest, "badShape");
}

// With equal keys, a query gives the mean of the values that it sees.
TEST_CASE("a shared buffer takes the new tokens after those in use, and checks its indices") {
  const std::string pasts = "float32[2,1,3,1]:0,0,0,0,0,0 float32[2,1,3,1]:2,7,7,4,7,7 ";
  const std::string decoder =
      "y _ v = com.microsoft:DecoderMaskedMultiHeadAttention float32[2,1,3]:1,0,10,1,0,20 _ _ _ "
      "_ " +
      pasts;
  const std::string shared = " num_heads=1 past_present_share_buffer=1";
  const std::string present = " float32[2,1,3,1]:2,10,7,4,20,7";
  check_gives(decoder + "int32[1]:1" + shared, "float32[2,1,1]:6,12" + present);
  const std::string beams = decoder + "int32[1]:1 int32[1]:2 ";
  check_gives(beams + "int32[1,2,3]:1,9,9,0,9,9" + shared, "float32[2,1,1]:7,11" + present);
  check_fails(beams + "int32[1,2,3]:2,0,0,0,0,0" + shared, "badIndex...beam 2 of 2");
  check_fails(beams + "int32[1,2,3]:-1,0,0,0,0,0" + shared, "badIndex...beam -1");
  check_fails(beams + "int32[1,1,3]:0,0,0" + shared, "badShape...cache_indirection");
  check_fails(decoder + "int32[1]:3" + shared, "badIndex...cache of 3");
  check_fails(decoder + "int32[1]:-1" + shared, "badShape");
  check_fails(decoder + shared, "badModel...input 7");
}

TEST_CASE("Attention gives the same from a shared buffer as from the rows that are in use") {
  const std::string inputs =
      "input x float32[2,2,5]; input buffer float32[2,2,3,7,4]; constant w float32[5,36]; "
      "used = Slice buffer [0] [3] [3]; rest = Slice buffer [5] [7] [3]; "
      "y all = com.microsoft:Attention x w _ _ ";
  const std::string attributes = " num_heads=3 unidirectional=1 do_rotary=1";
  const std::string sharing =
      inputs + "buffer _ int32[1]:3 past_present_share_buffer=1" + attributes;
  const std::string growing = inputs + "used" + attributes;
  check_same(sharing, growing);
  check_same(sharing + "; return all", growing + "; whole = Concat all rest axis=3");
  check_fails(inputs + "buffer past_present_share_buffer=1" + attributes,
              "badModel...past_sequence_length");
}

TEST_CASE("Attention's rotary embedding turns the halves of each head, from the end of the past") {
  constexpr size_t past = 3;
  for (const size_t depth : {8, 4}) {
    std::string cosines = "float32[2," + std::to_string(depth / 2) + "]:";
    std::string sines = cosines;
    for (size_t i = 0; i < depth; ++i) {
      const size_t position = past + i / (depth / 2);
      const double exponent = static_cast<double>(2 * i % depth) / static_cast<double>(depth);
      const double angle = static_cast<double>(position) / std::pow(10000, exponent);
      cosines += (i > 0 ? "," : "") + std::to_string(std::cos(angle));
      sines += (i > 0 ? "," : "") + std::to_string(std::sin(angle));
    }
    const std::string inputs =
        "input x float32[1,2,5]; input past float32[2,1,2,3,8]; constant w float32[5,48]; ";
    const std::string heads =
        " num_heads=2 rotary_embedding_dim=" + std::to_string(depth == 8 ? 0 : depth);
    const std::string angles = " [0] " + cosines + " " + sines + heads;
    check_same(inputs + "com.microsoft:Attention x w _ _ past do_rotary=1" + heads,
               inputs + "p = MatMul x w; q k v = Split p axis=2 num_outputs=3; " +
                   "a = com.microsoft:RotaryEmbedding q" + angles +
                   "; b = com.microsoft:RotaryEmbedding k" + angles +
                   "; c = Gather past 0; d = Gather past 1; "
                   "com.microsoft:MultiHeadAttention a b v _ _ _ c d num_heads=2");
  }
}

TEST_CASE("GroupQueryAttention refuses a compact cache that does not fit") {
  const auto attention = [](const char* past, const char* rest) {
    return std::string("com.microsoft:GroupQueryAttention float32[1,1,2] float32[1,1,2] ") +
           "float32[1,1,2] " + past + " " + past + " " + rest + " num_heads=1 kv_num_heads=1";
  };
  const std::string sliding = " sliding_window_cache=1 local_window_size=3";
  const char* const third = "int32[1]:2 int32[]:3";
  check_fails(attention("float32[1,1,2,2]", third) + sliding, "badShape...hold its window");
  check_fails(attention("_", third) + sliding, "badModel...a past");
  check_fails(attention("float32[1,1,3,2]", "int32[1]:-1 int32[]:3") + sliding, "badIndex");
  check_fails(attention("float32[1,1,3,2]", "int32[1]:3 int32[]:3") + sliding, "badIndex");

  const std::string quantized = " k_quant_type=PER_TENSOR v_quant_type=PER_TENSOR";
  const char* const scaled = "int32[1]:2 int32[]:3 _ _ _ _ _ [0.5] [0.5]";
  check_fails(attention("int8[1,1,2,2]", third) + quantized, "badModel...scales");
  check_fails(attention("int8[1,1,1,2]", scaled) + quantized, "badIndex...2 past tokens");
  check_fails(attention("float32[1,1,2,2]", scaled) + quantized, "unsupported...float32");
  check_fails(attention("uint8[1,1,2,2]", scaled) + quantized + " kv_cache_bit_width=4",
              "badShape...the past");
  check_fails(
      attention("int8[1,1,2,2]", "int32[1]:2 int32[]:3 _ _ _ _ _ [0.5] float32[3]") + quantized,
      "badShape...1 scale or 2");
}

TEST_CASE("a sliding cache of half floats stays in them") {
  // 0x4000 is 2, 0x4200 is 3, and 0x4400 is 4.
  check_gives(
      "y _ v = com.microsoft:GroupQueryAttention float16[1,1,1]:0 float16[1,1,1]:0 "
      "float16[1,1,1]:0x4400 float16[1,1,2,1]:0,0 float16[1,1,2,1]:0x4200,0x4000 int32[1]:6 "
      "int32[]:7 num_heads=1 kv_num_heads=1 sliding_window_cache=1 local_window_size=2",
      "float16[1,1,1]:0x4200 float16[1,1,2,1]:0x4000,0x4400");
}

TEST_CASE("MRotaryEmbedding refuses sections and positions that do not fit") {
  const std::string rotary = "com.microsoft:MRotaryEmbedding float32[1,1,1,4] int64[3,1,1]:";
  const std::string tables = " float32[2,2] float32[2,2] mrope_section=";
  check_fails(rotary + "0,0,0" + tables + "[1,1]", "badAttribute...mrope_section");
  check_fails(rotary + "0,0,0" + tables + "[1,0,0]", "badShape");
  check_fails(rotary + "0,2,0" + tables + "[1,1,0]", "badIndex");
  check_fails(rotary + "0,-1,0" + tables + "[1,1,0]", "badIndex");
}

}  // namespace
}  // namespace fourlane::test
