// onnxruntime's LinearAttention and CausalConvWithState. ONNX's own cases cover its forms of them.
#include <cmath>

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

Doubles floats_in(const char* tensor) { return to_doubles(parse_tensor(tensor).elements<float>()); }

TEST_CASE("LinearAttention's states may share the heads of the queries and of the keys") {
  constexpr size_t length = 3;
  constexpr size_t heads = 4;
  constexpr size_t depth = 5;
  constexpr size_t width = 19;
  const Doubles q = floats_in("float32[1,3,10]");
  const Doubles k = floats_in("float32[1,3,5]");
  const Doubles v = floats_in("float32[1,3,76]");
  const Doubles decay = floats_in("float32[1,3,4]");
  const Doubles beta = floats_in("float32[1,3,4]~2");
  Doubles states = floats_in("float32[1,4,5,19]");
  Doubles y(v.size());
  for (size_t step = 0; step < length * heads; ++step) {
    const double* const key = &k[step / heads * depth];
    const double* const query = &q[step / 2 * depth];
    for (size_t column = 0; column < width; ++column) {
      double* const state = &states[step % heads * depth * width + column];
      double missing = v[step * width + column];
      for (size_t i = 0; i < depth; ++i) {
        state[i * width] *= std::exp(decay[step]);
        missing -= state[i * width] * key[i];
      }
      for (size_t i = 0; i < depth; ++i) {
        state[i * width] += beta[step] * key[i] * missing;
        y[step * width + column] += query[i] * state[i * width] / std::sqrt(5.0);
      }
    }
  }
  const std::string model =
      "y s = com.microsoft:LinearAttention float32[1,3,10] float32[1,3,5] float32[1,3,76] "
      "float32[1,4,5,19] float32[1,3,4] float32[1,3,4]~2 q_num_heads=2 kv_num_heads=4";
  check_close(model, {1, 3, 76}, y, {1e-5, 1e-5});
  check_close(model, {1, 4, 5, 19}, states, {1e-5, 1e-5}, 1);
}

TEST_CASE("LinearAttention refuses heads that do not divide, and too long a window of states") {
  const auto attention = [](const char* key, const char* attributes) {
    return std::string("com.microsoft:LinearAttention float32[1,1,4] ") + key +
           " float32[1,1,12] q_num_heads=2 " + attributes;
  };
  check_fails(attention("float32[1,1,6]", "update_rule=linear kv_num_heads=3"), "badAttribute");
  check_fails(attention("float32[1,1,6]", "update_rule=linear kv_num_heads=4"), "badShape...key");
  check_fails(attention("float32[1,1,5]", "update_rule=linear kv_num_heads=4"), "badShape...key");
  check_fails(attention("float32[1,1,4]", "kv_num_heads=2"), "badModel...decay");
  check_fails(attention("float32[1,1,4]", "kv_num_heads=2 update_rule=linear state_window=9"),
              "badAttribute...state_window");
}

TEST_CASE("a window of states goes on from its last slot, and keeps those of the last tokens") {
  const std::string linear =
      "y s = com.microsoft:LinearAttention float32[2,2,1]:1,1,1,1 float32[2,2,1]:1,1,1,1 "
      "float32[2,2,1]:1,2,3,4 ";
  const std::string rule = " update_rule=linear q_num_heads=1 kv_num_heads=1 state_window=";
  const std::string sums = "float32[2,2,1]:11,13,23,27 ";
  check_gives(linear + "float32[3,2,1,1,1]:9,9,9,9,10,20" + rule + "3",
              sums + "float32[3,2,1,1,1]:0,0,11,23,13,27");
  check_gives(linear + "float32[1,2,1,1,1]:10,20" + rule + "1", sums + "float32[1,2,1,1,1]:13,27");
  check_fails(linear + "float32[2,1,1,1]" + rule + "1", "badShape...past_state");

  const std::string conv = "y s = com.microsoft:CausalConvWithState ";
  const std::string taps = " float32[1,1,3]:100,10,1 _ ";
  check_gives(conv + "float32[1,1,2]:3,4" + taps + "float32[3,1,1,2]:9,9,9,9,1,2 state_window=3",
              "float32[1,1,2]:123,234 float32[3,1,1,2]:0,0,2,3,3,4");
  check_gives(conv + "float32[1,3,1]:3,4,5" + taps + "state_window=2 channels_last=1",
              "float32[1,3,1]:3,34,345 float32[2,1,2,1]:3,4,4,5");
}

TEST_CASE("CausalConvWithState is causal along its last axis, and centered along the others") {
  const std::string inputs =
      "input x float32[2,3,4,5,6]; input past float32[2,3,4,5,4]; constant w float32[3,1,2,3,3]; "
      "constant b float32[3]; ";
  const Tensor expected = first_output(
      inputs +
          "all = Concat past x axis=4; Conv all w b group=3 dilations=[1,1,2] pads=[0,1,0,1,1,0]",
      {});
  check_close(inputs + "com.microsoft:CausalConvWithState x w b past ndim=3 dilation=2",
              expected.shape(), to_doubles(expected.elements<float>()), {1e-5, 1e-5});
  check_gives(
      "y s = com.microsoft:CausalConvWithState float32[1,1,2,2]:1,2,3,4 "
      "float32[1,1,2,2]:1000,100,10,1 ndim=2",
      "float32[1,1,2,2]:103,1234,300,3400 float32[1,1,2,1]:2,4");
}

TEST_CASE("CausalConvWithState takes a dilation, and channels last") {
  const std::string conv = "y s = com.microsoft:CausalConvWithState ";
  check_gives(conv + "float32[1,1,3]:3,4,5 float32[1,1,2]:10,1 _ float32[1,1,2]:1,2 dilation=2",
              "float32[1,1,3]:13,24,35 float32[1,1,2]:4,5");
  check_gives(conv + "float32[1,2,1,2]:1,2,3,4 float32[2,1,2]:10,1,100,1 [0.5,0] channels_last=1",
              "float32[1,2,1,2]:1.5,2,13.5,204 float32[1,1,1,2]:3,4");
  check_gives(conv + "float32[1,1,1]:3 float32[1,1,1]:2 ndim=1 state_window=0",
              "float32[1,1,1]:6 float32[1,1,0]");
  const std::string plain = conv + "float32[1,1,3] float32[1,1,2] ";
  check_fails(plain + "_ float32[1,1,1] dilation=2", "badShape...past_state");
  check_fails(plain + "dilation=0", "badAttribute...dilation");
  check_fails(plain + "ndim=2", "badShape...rank 4");
  check_fails(plain + "ndim=4", "badAttribute...ndim");
}

}  // namespace
}  // namespace fourlane::test
