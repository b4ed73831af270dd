#include "passes/cpu/passes.h"
#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

struct Constants {
  size_t packed = 0;
  size_t raw = 0;
};

Constants constants_of(std::string_view model) {
  Program program;
  compile_text(model, program);
  Constants constants;
  for (const Value& value : program.graph.values) {
    if (value.constant) ++(value.packed ? constants.packed : constants.raw);
  }
  return constants;
}

TEST_CASE("shared weights are packed once, and the raw ones are freed") {
  const char* model = "input x float32[3,5]; constant w float32[5,5]; a = MatMul x w; MatMul a w";
  check_rewrite(model, "MatMul MatMul");
  CHECK_EQ(constants_of(model).packed, 1);
  CHECK_EQ(constants_of(model).raw, 0);
}

TEST_CASE("weights that are also read as they are stay") {
  const char* model = "input x float32[5,5]; constant w float32[5,5]~2; a = MatMul x w; MatMul w a";
  check_rewrite(model, "MatMul MatMul");
  CHECK_EQ(constants_of(model).packed, 1);
  CHECK_EQ(constants_of(model).raw, 1);
}

TEST_CASE("weights are packed again for another operator or another grouping") {
  const char* model = R"(
      input x float32[1,4,3]
      input narrow float32[1,2,3]
      constant w float32[4,2,2]
      a = Conv narrow w
      b = Conv x w group=2
      c = ConvTranspose x w
      return a b c)";
  check_rewrite(model, "Conv Transpose Conv Transpose ConvTranspose Transpose");
  CHECK_EQ(constants_of(model).packed, 3);
}

TEST_CASE("weights that can be fed are not packed") {
  CHECK_EQ(constants_of("input w float32[2,2]; constant w float32[2,2]; MatMul w w").packed, 0);
}

TEST_CASE("weights are not packed for a node on another device") {
  Graph graph =
      import_text("input x float32[3,5]; a = MatMul x float32[5,4]; MatMul a float32[4,2]");
  graph.body.nodes[0].on_device = true;
  pack_weights(graph);
  REQUIRE_EQ(operators_of(graph.body), "fourlane.Pack MatMul MatMul");
  CHECK_FALSE(graph.values[graph.body.nodes[1].inputs[1]].packed);
  CHECK(graph.values[graph.body.nodes[2].inputs[1]].packed);
}

}  // namespace
}  // namespace fourlane::test
