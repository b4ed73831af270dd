#include "passes/cpu/passes.h"
#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// The outputs are sums of some 150 products of numbers under 1, with a range of about 30.
constexpr Tolerance tolerance{3e-4};

// A large constant elsewhere in the model leaves room for the weights of large tiles.
std::string with_room(const std::string& model) {
  return model + "; input i [0]; far = Gather float32[9000] i; return y far";
}

void check_convolution(const std::string& model, const std::string& kernel) {
  INFO(model);
  check_mentions(check_same_outputs(model, tolerance), kernel);
}

TEST_CASE("Winograd's method matches the direct one at every edge of a tile") {
  for (const char* image :
       {"[1,17,3,3]", "[2,17,5,8]", "[1,17,6,7]", "[1,17,33,70]", "[0,17,4,4]"}) {
    for (const char* window : {"", " pads=[1,1,1,1]", " pads=[0,3,2,0]", " auto_pad=SAME_LOWER"}) {
      if (image[6] == '3' && image[7] == '3' && window[0] != '\0') continue;
      const std::string model = std::string("input x float32") + image +
                                "; Conv x float32[19,17,3,3] float32[19]" + window;
      check_convolution(model, "Winograd2");
      check_convolution(with_room(model), "Winograd4");
    }
  }
}

TEST_CASE("Winograd's method applies a residual, a clamp and activations") {
  const std::string model =
      "input x float32[1,17,5,6]; c = Conv x float32[17,17,3,3] pads=[1,1,1,1]; r = Add c x; a = "
      "Relu r; Tanh a";
  check_convolution(model, "Winograd2{Tanh}");
  check_convolution(with_room(model), "Winograd4{Tanh}");
}

TEST_CASE("other convolutions stay direct") {
  for (const char* rest : {"[16,16,3,3] strides=[1,2]", "[16,16,3,3] dilations=[2,1]",
                           "[16,16,3,2]", "[8,16,3,3]", "[32,8,3,3] group=2"}) {
    check_convolution(std::string("input x float32[1,16,6,6]; Conv x float32") + rest, "Conv");
  }
}

// Weights of [16,16,3,3] that repeat these three values.
std::string repeating(const char* three) {
  return std::string("w = Expand [") + three + "] [16,16,3,3]; ";
}

// The operators of a model whose first convolution gives "c".
std::string kernels_of(const std::string& weights, const std::string& rest) {
  Program program;
  compile_text(with_room("input x float32[1,16,6,6]; " + weights + "c = Conv x w; " + rest),
               program);
  return operators_of(program.graph.body);
}

bool stays_direct(const std::string& weights, const std::string& rest) {
  return kernels_of(weights, rest).find("Winograd") == std::string::npos;
}

const std::string trained = repeating("0.31,-0.77,0.12");

TEST_CASE("a convolution stays direct where something discontinuous reads its result") {
  for (
      const char* reader : {
          "Cast c to=6",
          "Cast c to=9",
          "Greater c 0.0",
          "Equal 9.0 c",
          "Floor c",
          "Ceil c",
          "Round c",
          "Sign c",
          "Mod c 2.0 fmod=1",
          "NonZero c",
          "ArgMax c axis=1",
          "Hardmax c",
          "ThresholdedRelu c",
          "QuantizeLinear c 0.5",
          "a = Relu c; b = Div a 9.0; s = ReduceSum b [1]; t = Transpose s; Floor t",
          "a = Mul c c; b = Add a c; f = Floor b; Neg f",
          "p = MaxPool c kernel_shape=[2,2]; Less p 0.5",
          "d = Conv x float32[16,16,3,3]; s = Add d c; Floor s",
          "b = Expand [0.25,0.5,0.125] [16,16,3,3]; d = Conv c b; Greater d 0.0",
          "input go bool[]:1; r = If go then_branch={ return c } else_branch={ return x }; Floor r",
          "input go bool[]:1; If go then_branch={ f = Floor c; return f } else_branch={ return x }",
          "Loop 2 _ c body={ takes i k a; f = Floor a; return k f }",
      }) {
    INFO(reader);
    CHECK(stays_direct(trained, reader));
  }
}

TEST_CASE("a convolution that counts stays direct, whatever reads it") {
  for (const char* three : {"1.0,1,1", "-1.0,0,2", "0.11,0.11,0.11"}) {
    CHECK(stays_direct(repeating(three), "Div 9.0 c"));
  }
}

TEST_CASE("Winograd's method is kept where its error cannot be told from any other") {
  for (const char* reader : {
           "Relu c",
           "s = Shape c; f = Cast s to=1; Floor f",
           "d = Conv c float32[4,16,1,1]; Greater d 0.0",
           "p = GlobalAveragePool c; f = Flatten p; l = MatMul f float32[16,10]; ArgMax l axis=1",
       }) {
    INFO(reader);
    CHECK_FALSE(stays_direct(trained, reader));
  }
}

// Only its rounding tells that planning has chosen the method.
bool rounds_differently(const std::string& model) {
  return outputs_at(Precision::standard, model) != outputs_at(Precision::exact, model);
}

void check_along_one_axis(const std::string& model, bool takes_winograd) {
  INFO(model);
  check_same_outputs(model, {1e-4});
  CHECK_EQ(rounds_differently(model), takes_winograd);
}

TEST_CASE("Winograd's method along one axis takes filters of any length") {
  for (int taps = 3; taps <= 13; ++taps) {
    check_along_one_axis("input x float32[1,16," + std::to_string(141 + 2 * taps) +
                             "]; Conv x float32[20,16," + std::to_string(taps) + "] float32[20]",
                         true);
  }
}

TEST_CASE("Winograd's method along one axis takes any padding, dilation and batch") {
  for (const char* rest : {"[1,20,700]; Conv x float32[16,20,3] pads=[1,1]",
                           "[2,16,101]; Conv x float32[16,16,5] dilations=[3] pads=[12,0]",
                           "[1,16,190]; Conv x float32[16,16,7] dilations=[12] pads=[0,40]",
                           "[1,16,250]; Conv x float32[16,16,5] dilations=[64] pads=[128,128]",
                           "[40,16,5]; Conv x float32[16,16,4] auto_pad=SAME_LOWER"}) {
    check_along_one_axis(std::string("input x float32") + rest, true);
  }
}

TEST_CASE("Winograd's method along one axis applies a residual, a clamp and activations") {
  check_along_one_axis(
      "input x float32[2,16,99]; c = Conv x float32[16,16,5] float32[16] dilations=[2] pads=[4,4]; "
      "r = Add c x; a = Clip r -1.0 2.0; Tanh a",
      true);
}

TEST_CASE("other convolutions along one axis stay direct") {
  for (const char* rest :
       {"[1,16,30]; Conv x float32[16,16,3]", "[1,16,300]; Conv x float32[16,16,2]",
        "[1,16,300]; Conv x float32[16,16,5] strides=[2]",
        "[1,32,200]; Conv x float32[32,16,5] group=2", "[1,18,200]; Conv x float32[16,18,5]",
        "[1,16,200]; Conv x float32[18,16,5]",
        "[1,16,200]; w = Expand [1.0,2,1] [16,16,3]; Conv x w",
        "[1,16,200]; c = Conv x float32[16,16,5]; f = Floor c; return c f"}) {
    check_along_one_axis(std::string("input x float32") + rest, false);
  }
}

TEST_CASE("Winograd's method at most doubles the weights") {
  Program program;
  compile_text(
      "input x float32[1,16,6,6]; a = Conv x float32[16,16,3,3]; b = Conv a float32[64,16,3,3]; "
      "Conv b float32[64,64,3,3]",
      program);
  const uint64_t before = sizeof(float) * 9 * (16 * 16 + 64 * 16 + 64 * 64);
  CHECK_GT(constant_bytes(program.graph), before * 16 / 9);
  CHECK_LE(constant_bytes(program.graph), before * 2);
}

TEST_CASE("a convolution on another device stays direct") {
  Graph graph = import_text(
      "input x float32[1,16,6,6]; a = Conv x float32[16,16,3,3]; Conv a float32[16,16,3,3]~2");
  graph.body.nodes[0].on_device = true;
  choose_winograd(graph);
  CHECK_EQ(operators_of(graph.body), "Conv fourlane.Winograd2");
}

}  // namespace
}  // namespace fourlane::test
