#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const std::string heads = R"(
    input q0 float32[2,27,3,5]; input k0 float32[2,9,3,5]; input v0 float32[2,9,3,4]
    q = Transpose q0 perm=[0,2,1,3]; k = Transpose k0 perm=[0,2,3,1]; v = Transpose v0 perm=[0,2,1,3]
)";
const std::string ending = "; o = MatMul w v; Transpose o perm=[0,2,1,3]";

void check_fused(const std::string& model, bool is_fused = true) {
  INFO(model);
  const std::string operators = check_same_outputs(model);
  INFO(operators);
  CHECK_EQ(operators.find("fourlane.Attention") != std::string::npos, is_fused);
}

TEST_CASE("an attention takes in its scales, its mask and its transposes") {
  check_rewrite(
      heads +
          "input m float32[2,1,1,9]; s = MatMul q k; d = Div s 2.0; a = Add m d; w = Softmax a" +
          ending,
      "fourlane.Attention{Transpose Transpose MatMul Div Add Softmax Transpose MatMul Transpose}");
  check_fused(heads +
              "a = Mul q 0.5; b = Mul -0.5 k; s = MatMul a b; w = Softmax s axis=3; MatMul w v");
  check_fused(heads + "s = MatMul q k; a = Add s float32[27,1]; w = Softmax a" + ending +
              "; return y k");
  check_fused(
      "input q float32[3,5]; input t float32[4,5]; input v float32[2,4]; k = Transpose t "
      "perm=[1,0]; u = Transpose v perm=[1,0]; s = MatMul q k; w = Softmax s; MatMul w u");
}

TEST_CASE("heads that are repeated for several queries are read where they lie") {
  const auto model = [](const char* axis, const char* expanded, const char* reshaped,
                        const char* queries = "[2,6,1,4]") {
    std::string text = std::string("input q float32") + queries +
                       "; input k float32[2,2,3,4]; input v float32[2,2,3,4]~2;";
    for (const std::string x : {"k", "v"}) {
      text += x + "1 = Unsqueeze " + x + " " + axis + ";" + x + "2 = Expand " + x + "1 " +
              expanded + ";" + x + "3 = Reshape " + x + "2 " + reshaped + ";";
    }
    return text + "t = Transpose k3 perm=[0,1,3,2]; s = MatMul q t; w = Softmax s; MatMul w v3";
  };
  const std::string fused =
      "fourlane.Attention{Unsqueeze Expand Reshape Transpose MatMul Softmax Unsqueeze Expand "
      "Reshape MatMul}";
  check_rewrite(model("[2]", "[2,2,3,3,4]", "[2,6,3,4]"), fused);
  check_rewrite(model("[2]", "[1,1,3,1,1]", "[2,-1,3,4]", "[2,6,5,4]"), fused);
  // These repeat something else, or in another order.
  check_fused(model("[2]", "[2,2,3,3,4]", "[2,2,9,4]", "[2,2,1,4]"));
  check_fused(model("[2]", "[2,2,3,3,4]", "[6,2,3,4]", "[6,2,1,4]"));
  check_fused(model("[1]", "[2,3,2,3,4]", "[2,6,3,4]"));
}

TEST_CASE("keys that are transposed between two Reshapes are read where they lie") {
  const auto model = [](const std::string& joined, const std::string& order) {
    return "input q float32[2,3,1,4]; input k float32[2,3,5,4]; input v float32[2,3,5,4]~2; j = "
           "Reshape k " +
           joined + "; t = Transpose j perm=" + order +
           "; r = Reshape t [2,3,4,5]; s = MatMul q r; w = Softmax s; MatMul w v";
  };
  const std::string fused = "fourlane.Attention{Reshape Transpose Reshape MatMul Softmax MatMul}";
  // The last two move other elements, and so are computed as they are written.
  for (const char* joined : {"[-1,5,4]", "[6,5,4]", "[6,4,5]", "[2,15,4]"})
    check_rewrite(model(joined, "[0,2,1]"), fused);
  check_rewrite(model("[6,5,4]", "[1,0,2]"),
                "Reshape Transpose Reshape fourlane.Attention{MatMul Softmax MatMul}");
}

TEST_CASE("one query sees more keys than one sweep takes") {
  check_fused(
      "input q float32[1,2,1,4]; input k float32[1,2,1027,4]; input v float32[1,2,1027,4]~2; t = "
      "Transpose k perm=[0,1,3,2]; s = MatMul q t; w = Softmax s; MatMul w v");
}

TEST_CASE("a row with no key keeps its NaN, unless the model replaces that") {
  const std::string model =
      "input q float32[3,2]; input k float32[2,2]; input v float32[2,2]~2; s = MatMul q k; a = Add "
      "s float32[3,2]:-inf,-inf,0,-inf,nan,0; p = Softmax a; ";
  check_fused(model + "MatMul p v");
  check_fused(model + "n = IsNaN p; w = Where n 0.0 p; MatMul w v");
  check_fused(model + "n = IsNaN p; w = Where n 1.0 p; MatMul w v", false);
}

TEST_CASE("shapes that the kernel does not take are computed as they are written") {
  const auto model = [](const char* q, const char* k, const char* v, const char* mask) {
    return std::string("input q float32") + q + "; input k float32" + k + "; input v float32" + v +
           "; input m float32" + mask + "; s = MatMul q k; a = Add s m; w = Softmax a; MatMul w v";
  };
  check_fused(model("[2,3,4]", "[1,4,5]", "[1,5,2]", "[5]"));
  check_fused(model("[1,3,4]", "[2,4,5]", "[2,5,2]", "[5]"));
  check_fused(model("[2,3,4]", "[4,5]", "[5]", "[]"));
  check_fused(model("[3,4]", "[4,5]", "[5,2]", "[2,3,5]"));
  check_fused(model("[3,4]", "[4,0]", "[0,2]", "[1]"));
  check_fails(model("[3,4]", "[4,5]", "[6,2]", "[5]"), "badShape...MatMul node \"y\"...5 and 6");
}

TEST_CASE("what is not an attention, or is read elsewhere, stays apart") {
  check_fused(heads + "s = MatMul q k; w = Softmax s axis=2" + ending, false);
  check_fused("opset 11;" + heads + "s = MatMul q k; w = Softmax s axis=2" + ending, false);
  check_fused(heads + "s = MatMul q k; w = Softmax s" + ending + "; return y w", false);
  check_fused(heads + "s = MatMul q k; w = Softmax s" + ending + "; return y s", false);
  check_fused(heads + "s = MatMul q k; d = Mul s float32[9]; w = Softmax d" + ending, false);
  check_fused(heads + "d = Mul q float32[]:1e-30; s = MatMul d k; w = Softmax s" + ending, false);
  check_fused(heads + "s = MatMul q k; d = Mul s 0.0; w = Softmax d" + ending, false);
  check_fused(heads + "s = MatMul q k; a = Add s float32[9]; d = Mul a 2.0; w = Softmax d" + ending,
              false);
}

}  // namespace
}  // namespace fourlane::test
