#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const std::string product = R"(
    input x float32[2,3,4]
    input skip float32[2,3,5]
    constant w float32[4,5]
    p = MatMul x w
)";

TEST_CASE("a product absorbs a scale, a bias, a residual and a clamp") {
  for (const char* rest :
       {"Add p float32[5]", "Add 0.5 p", "Mul p float32[1,1,5]", "Add skip p", "Relu p",
        "r = Add p skip; Add r float32[5]", "Clip p _ 0.25", "Clip p 0.5 -0.5",
        "a = Add p float32[5]; m = Mul a float32[5]~2; b = Add m 0.25; r = Add b skip; Relu r"}) {
    check_rewrite(product + rest, "fourlane.MatMul");
  }
}

TEST_CASE("a residual may broadcast, or make the product broadcast") {
  for (const char* shape : {"[5]", "[3,1]", "[]", "[2,1,1,5]"}) {
    check_rewrite(product + "input r float32" + shape + "; a = Add p r; Relu a", "fourlane.MatMul");
  }
  check_rewrite(product + "a = Add p float32[3,1]; Relu a", "fourlane.MatMul");
  check_rewrite(product + "Add p float32[1,1,1,5]", "fourlane.MatMul");
  check_rewrite("input x float32[3,4]; p = MatMul x float32[4,1]; Add p float32[5]",
                "fourlane.MatMul");
  check_rewrite("input x float32[3,4]; p = MatMul x float32[4]; Add p float32[3]",
                "fourlane.MatMul");
}

TEST_CASE("a product by blocks writes over a residual only if nothing else needs that") {
  // It is wide enough for several strips, of which each reads all of the input.
  const std::string start =
      "input x float32[5,256]; constant w uint8[256,8,16]; s = Mul float32[2048] 0.01; "
      "a = Sin x; b = Cos x; p = com.microsoft:MatMulNBits a w s K=256 N=256 block_size=32; ";
  for (const char* rest : {"Add p b", "r = Add p b; Add r float32[256]", "Add p a", "Add p x",
                           "v = Reshape a [5,-1]; Add p v", "r = Add p b; Mul r b"}) {
    check_same_outputs(start + rest);
  }
}

TEST_CASE("a product waits for a residual that is computed after it") {
  check_rewrite(product + "late = Neg skip; Add p late", "Neg fourlane.MatMul");
  check_rewrite(product + "q = MatMul x float32[4,5]~2; Add p q", "MatMul fourlane.MatMul");
}

TEST_CASE("every form of convolution absorbs batch normalization, a residual and a clamp") {
  for (const std::string node :
       {"Conv x float32[4,4,3] float32[4]~3", "Conv x float32[4,2,3] group=2",
        "Conv x float32[4,1,3] group=4", "ConvTranspose x float32[4,4,3] float32[4]~3"}) {
    const std::string start =
        "input x float32[2,4,4]; c = " + node + " pads=[1,1]\n" +
        "n = BatchNormalization c float32[4] float32[4]~1 float32[4]~2 [1.0,2,3,4]\n";
    const std::string alone = "fourlane." + split(node, " ")[0];
    check_rewrite(start + "Relu n", alone);
    const std::string fused = "Transpose " + alone + " Transpose";
    check_rewrite(start + "r = Add n x; Clip r -0.5 0.5", fused);
    // As long as the channels, but it runs along the last axis.
    check_rewrite(start + "Add n float32[4]", fused);
  }
}

TEST_CASE("a product absorbs the bias of onnxruntime's operators, with its check") {
  check_rewrite(product + "com.microsoft:BiasGelu p float32[5]", "fourlane.MatMul{Gelu}");
  check_rewrite(product + "com.microsoft:SkipLayerNormalization p skip float32[5] _ float32[5]~2",
                "fourlane.MatMul fourlane.NoLarger Add LayerNormalization");
}

TEST_CASE("a result that something else reads is kept") {
  check_rewrite(product + "Relu p; return y p", "MatMul Relu");
  check_rewrite(product + "Add p p", "MatMul Add");
  check_rewrite(product + "r = Relu p; Sub r p", "MatMul fourlane.Chain{Relu Sub}");
  const std::string branch = product + "input c bool[]:1\n";
  check_rewrite(branch + "r = Relu p; If c then_branch={ return p } else_branch={ return r }",
                "MatMul Relu fourlane.If{}{}");
  check_rewrite(branch + "If c then_branch={ t = Relu p } else_branch={ return skip }",
                "MatMul fourlane.If{Relu}{}");
}

TEST_CASE("nothing is absorbed out of order, or where it would change the result") {
  check_rewrite(product + "r = Relu p; Add r float32[5]", "fourlane.MatMul Add");
  check_rewrite(product + "r = Relu p; Clip r -1.0 0.5", "fourlane.MatMul{Clip}");
  check_rewrite(product + "a = Add p skip; Mul a 2.0", "fourlane.MatMul{Mul}");
  check_rewrite(product + "Mul p float32[3,1]", "MatMul Mul");
  check_rewrite(product + "Mul p float32[]:inf", "fourlane.MatMul{Mul}");
  check_rewrite(product + "input low float32[]:0; Clip p low", "MatMul Clip");
  check_rewrite(product + "m = Mul p 2.0; q = MatMul x w; return m q",
                "fourlane.MatMul{Mul} MatMul");
}

}  // namespace
}  // namespace fourlane::test
