#include <algorithm>
#include <cmath>

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const ModelOptions fast{.precision = Precision::fast};

std::string operators_at(const ModelOptions& options, std::string_view model) {
  Program program;
  compile_text(model, program, options);
  return operators_of(program.graph.body);
}

// Checks that rounding moves the result, by no more than 2% of its largest element.
void check_rounded(const std::string& model) {
  INFO(model);
  const Tensor plain = first_output(model, {});
  const Doubles expected = to_doubles(plain.elements<float>());
  double peak = 0;
  for (const double y : expected) peak = std::max(peak, std::abs(y));
  for (const std::string& set : instruction_sets()) {
    const Tensor y = first_output(model, {.instruction_set = set, .precision = Precision::fast});
    CHECK(y.shape() == plain.shape());
    CHECK_CLOSE(y.elements<float>(), expected, {0.02 * peak});
    CHECK_NE(first_mismatch(y.elements<float>(), expected, {1e-5 * peak}), "");
  }
}

const std::string weights = "constant w uint8[21,3,16]; constant s float32[63]; ";
const std::string product = "com.microsoft:MatMulNBits x w s ";
const std::string sizes = " K=90 N=21 block_size=32";

TEST_CASE("only the fast precision rounds activations, whatever the file's accuracy_level") {
  const std::string model =
      "input x float32[2,3,90]; " + weights + product + sizes + " accuracy_level=4";
  CHECK_EQ(operators_at({}, model), "fourlane.BlockMatMul");
  CHECK_EQ(operators_at(fast, model), "fourlane.RoundedMatMul");
  check_rounded(model);
}

TEST_CASE("a rounded product takes zero points, whole bytes and an epilogue") {
  const std::string x = "input x float32[5,90]; ";
  check_rounded(x + weights + product + "uint8[42] _ float32[21]" + sizes);
  check_rounded(x + "constant w uint8[21,3,32]; constant s float32[63]; " + product +
                "uint8[63] bits=8" + sizes);
  for (const char* residual : {"[5,21]", "[2,1,21]"}) {
    check_rounded(x + "input r float32" + residual + "; " + weights + "p = " + product + sizes +
                  "; a = Add p r; c = Relu a; Softplus c");
  }
  check_rounded("input x float32[90]; " + weights + product + sizes);
  for (const char* after : {"", "; z = Tanh y"}) {
    const std::string model = "input x float32[0,90]; " + weights + product + sizes + after;
    CHECK(first_output(model, fast).shape() == Shape{0, 21});
  }
}

TEST_CASE("fed scales and float zero points keep the float product") {
  const std::string x = "input x float32[5,90]; ";
  CHECK_EQ(operators_at(fast, x + weights + product + "float32[63]" + sizes),
           "fourlane.BlockMatMul");
  CHECK_EQ(
      operators_at(fast, x + "input s float32[63]; constant w uint8[21,3,16]; " + product + sizes),
      "fourlane.BlockMatMul");
}

TEST_CASE("shared blocks are packed once, unless their scales differ") {
  const auto constants = [](const char* second_scales) {
    Program program;
    compile_text("input x float32[5,90]; " + weights + "a = " + product + sizes +
                     "; b = com.microsoft:MatMulNBits x w " + second_scales + sizes +
                     "; return a b",
                 program, fast);
    return std::ranges::count_if(program.graph.values,
                                 [](const Value& value) { return bool(value.constant); });
  };
  CHECK_EQ(constants("s"), 1);
  CHECK_EQ(constants("float32[63]~2"), 2);
}

TEST_CASE("threads: a rounded product gives the same bits as one thread") {
  for (const char* rows : {"1", "9", "203"}) {
    const std::string model = "input x float32[" + std::string(rows) +
                              ",320]; p = com.microsoft:MatMulNBits x uint8[999,10,16] "
                              "float32[9990] K=320 N=999 block_size=32; Softsign p";
    const Tensor one = first_output(model, {.threads = 1, .precision = Precision::fast});
    const Tensor three = first_output(model, {.threads = 3, .precision = Precision::fast});
    CHECK_CLOSE(three.elements<float>(), to_doubles(one.elements<float>()));
  }
}

}  // namespace
}  // namespace fourlane::test
