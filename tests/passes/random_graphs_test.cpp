#include <algorithm>
#include <cstring>

#include "tests/support/models.h"
#include "tests/support/random_graph.h"

namespace fourlane::test {
namespace {

std::vector<Tensor> outputs_of(const OnnxFile& file, const ModelOptions& options) {
  Session session(load_bytes(file.bytes, options));
  session.set_input(0, file.feeds[0].view());
  session.run();
  std::vector<Tensor> outputs;
  outputs.reserve(session.output_count());
  for (size_t i = 0; i < session.output_count(); ++i) outputs.emplace_back(session.output(i));
  return outputs;
}

void check_within_range(const Tensor& actual, const Tensor& expected) {
  const auto [low, high] = std::ranges::minmax(expected.elements<float>());
  REQUIRE(actual.shape() == expected.shape());
  CHECK_CLOSE(actual.elements<float>(), to_doubles(expected.elements<float>()),
              {1e-4 * (high - low), 0});
}

TEST_CASE("random graphs agree with and without rewrites, on each instruction set and on threads") {
  const std::vector<std::string> sets = instruction_sets();
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const std::string model = random_graph(seed);
    INFO(model);
    const OnnxFile file = write_onnx(model);
    const auto plain = outputs_of(file, {sets.back(), false, {}, 1});
    for (const std::string& set : sets) {
      CAPTURE(set);
      const auto alone = outputs_of(file, {set, true, {}, 1});
      const auto together = outputs_of(file, {set, true, {}, 2});
      for (size_t i = 0; i < plain.size(); ++i) {
        check_within_range(alone[i], plain[i]);
        CHECK_EQ(std::memcmp(alone[i].data(), together[i].data(), alone[i].buffer()->size()), 0);
      }
    }
  }
}

TEST_CASE("at the exact precision, nothing is regrouped") {
  for (const char* rest : {
           "Conv x float32[17,17,3,3]",
           "c = Conv x float32[8,17,1,1]; s = Mul c float32[8,1,1]; Add s float32[8,1,1]~2",
           "p = MatMul x float32[6,9]; a = Add p float32[9]; b = Add a float32[9]~2; Div b 3.0",
           "s = Sigmoid x; m = Mul x s; d = Div m 3.0; Tanh d",
           "m = ReduceMean x [3]; d = Sub x m; q = Mul d d; v = ReduceMean q [3]; e = Add v 0.001; "
           "r = Sqrt e; Div d r",
           "t = Transpose x perm=[0,1,3,2]; s = MatMul x t; d = Div s 3.0; w = Softmax d; MatMul w "
           "x",
           "q = QuantizeLinear x 0.01 int8[]:0; d = DequantizeLinear q 0.01 int8[]:0; w = "
           "DequantizeLinear int8[6,9] 0.03; MatMul d w",
       }) {
    INFO(rest);
    const OnnxFile file = write_onnx(std::string("input x float32[1,17,5,6]; ") + rest);
    const Tensor plain = outputs_of(file, {.optimize = false})[0];
    const Tensor exact = outputs_of(file, {.precision = Precision::exact})[0];
    CHECK_CLOSE(exact.elements<float>(), to_doubles(plain.elements<float>()), {0, 0});
  }
}

}  // namespace
}  // namespace fourlane::test
