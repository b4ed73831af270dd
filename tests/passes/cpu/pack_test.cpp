#include <algorithm>
#include <cmath>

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

TEST_CASE("a large model's float32 matrices are packed as float16 if that loses nothing") {
  const auto packed_type = [](float last, size_t other_bytes = 32 << 20) {
    Graph graph = import_text("input x float32[1,2]; MatMul x float32[2,2100]");
    const auto weights = graph.constant(graph.body.nodes[0].inputs[1]).elements<float>();
    std::ranges::fill(weights, -0.375f);
    weights.back() = last;
    graph.add_constant(Tensor(DataType::uint8, {other_bytes}));
    pack_weights(graph);
    return graph.values[graph.body.nodes.back().inputs[1]].type;
  };
  for (const float exact : {-0.0f, 0x1p-24f, 0x3ffp-24f, 1 + 0x1p-10f, -127.9375f})
    CHECK(packed_type(exact) == DataType::float16);
  for (const float other : {0x1p-25f, 0x3p-25f, 0x1p-149f, 1 + 0x1p-11f, -128.0f, INFINITY, NAN})
    CHECK(packed_type(other) == DataType::float32);
  CHECK(packed_type(1, 31 << 20) == DataType::float32);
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
