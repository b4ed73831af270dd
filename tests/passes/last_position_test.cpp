#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const ModelOptions last_of_y{.last_position = {"y"}};

// Checks that y is the last position of what it otherwise is, and returns the operators.
std::string check_last(std::string_view model) {
  INFO(model);
  const Tensor all = first_output(model, {});
  Shape shape = all.shape();
  const size_t positions = shape[shape.rank() - 2];
  shape[shape.rank() - 2] = 1;
  Doubles expected;
  for (size_t i = 0; i < all.shape().elements(); ++i) {
    if (i / shape.back() % positions == positions - 1) expected.push_back(all.elements<float>()[i]);
  }
  for (const bool optimize : {false, true}) {
    const Tensor last = first_output(model, {.optimize = optimize, .last_position = {"y"}});
    CHECK(last.shape() == shape);
    CHECK_CLOSE(last.elements<float>(), expected, {1e-4, 1e-5});
  }
  Program program;
  compile_text(model, program, last_of_y);
  std::string operators = operators_of(program.graph.body);
  for (size_t at = 0; (at = operators.find("fourlane.")) != std::string::npos;)
    operators.erase(at, 9);
  return operators;
}

TEST_CASE("the last position is cut out before the nodes that treat each position alone") {
  CHECK_EQ(check_last("input x float32[2,5,8]; s = Softmax x axis=1; n = LayerNormalization s "
                      "float32[8]; MatMul n float32[8,3]"),
           "Softmax LastPosition LayerNormalization MatMul LastPosition");
  CHECK_EQ(check_last("input x float32[1,5,32]; com.microsoft:MatMulNBits x uint8[3,2,8] "
                      "float32[6] K=32 N=3 block_size=16"),
           "LastPosition BlockMatMul LastPosition");
  check_mentions(check_last("input x float32[1,5,4]; h = MatMul x float32[4,4]; "
                            "com.microsoft:SkipSimplifiedLayerNormalization h x float32[4]"),
                 "LastPosition MatMul...RmsNormalization LastPosition");
  CHECK_EQ(check_last("input x float32[1,5,32]; com.microsoft:MatMulNBits x uint8[3,2,4] "
                      "float32[6] K=32 N=3 block_size=16 bits=2"),
           "LastPosition TwoBitMatMul LastPosition");
  CHECK_EQ(check_last("input x float32[1,5,32]; com.microsoft:MatMulBnb4 x uint8[48] "
                      "float32[6] K=32 N=3 block_size=16 quant_type=1"),
           "LastPosition com.microsoft.MatMulBnb4 LastPosition");
}

TEST_CASE("operands that broadcast along the positions stay as they are") {
  for (const char* other : {"[]", "[4]", "[1,4]", "[5,1]", "[3,1,1,4]", "[2,5,4]"})
    check_last("input x float32[5,4]; input z float32" + std::string(other) + "; Sub x z");
  check_last("input x float32[5,4] as any; input z float32[4] as any; t = Tanh z; Mul x t");
}

TEST_CASE("what mixes positions, or is also read whole, is computed whole") {
  const std::string x = "input x float32[2,5,5]; ";
  CHECK_EQ(check_last(x + "LayerNormalization x float32[5,5] axis=1"),
           "LayerNormalization LastPosition");
  CHECK_EQ(check_last(x + "MatMul x float32[5]"), "MatMul LastPosition");
  CHECK_EQ(check_last(x + "h = Tanh x; y = MatMul h float32[5,3]; return y h"),
           "Tanh LastPosition MatMul LastPosition");
  check_last("input x float32[5,5]; h = Tanh x; MatMul h h");
  check_last(x + "q s z = DynamicQuantizeLinear x; Cast q to=1");
}

TEST_CASE("the declared shape has one position, and only outputs with positions can be named") {
  const Model model = load_text("input x float32[2,5,3]; y = Neg x; return y:2:5:3", last_of_y);
  CHECK_EQ(describe(model.outputs()[0].shape.value_or(std::vector<Dimension>())), "2, 1, 3");
  check_mentions(error_of([] { load_text("input x float32[2,2]; z = Neg x", last_of_y); }),
                 "badInput...\"y\", which is not an output");
  check_mentions(
      error_of([] { load_text("input x float32[2]; y = Neg x; return y:2", last_of_y); }),
      "badInput...under 2 axes");
}

}  // namespace
}  // namespace fourlane::test
