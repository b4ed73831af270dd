#include <cstring>

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// Half floats are written as their bits. In float16, 0x3c00 is 1, 0x5c00 is 256, 0x7bff is 65,504
// and 0x7c00 is infinity. A Cast "to=10" gives float16, "to=16" bfloat16, and "to=1" float32.

TEST_CASE("half floats are not rounded between operators, unless the precision is exact") {
  const std::string squared = "input x float16[1]:0x5c00; s = Mul x x; Sqrt s";
  check_gives(squared, "float16[1]:0x5c00");
  CHECK_EQ(outputs_at(Precision::fast, squared), "float16[1]:0x5c00");
  CHECK_EQ(outputs_at(Precision::exact, squared), "float16[1]:0x7c00");

  // In bfloat16, 0x4380 is 256 and 0x3f80 is 1, and 257 rounds to 256.
  const std::string sum = "input x bfloat16[1]:0x4380; s = Add x bfloat16[1]:0x3f80; Sub s x";
  check_gives(sum, "bfloat16[1]:0x3f80");
  CHECK_EQ(outputs_at(Precision::exact, sum), "bfloat16[1]:0x0000");
}

TEST_CASE("an output is rounded, but not for the operators that read it too") {
  check_gives("input x float16[1]:0x5c00; s = Mul x x; y = Sqrt s; return s y",
              "float16[1]:0x7c00 float16[1]:0x5c00");
}

TEST_CASE("a value past 65,504 passes through operators that move it, branches and loops") {
  const std::string start = "input x float16[1]:0x5c00; s = Mul x x; ";
  for (const char* middle : {
           "t = Reshape s [1,1]; u = Transpose t; m = Gather u 0",
           "t = Concat s x axis=0; m = Slice t [0] [1]",
           "m = Where bool[]:1 s x",
           "m = If bool[]:1 then_branch={ t = Abs s; return t } else_branch={ return x }",
           "m = Loop 1 _ x body={ takes i c a; b = Mul a a; return c b }",
           "_ t = Loop 1 _ x body={ takes i c a; return c a s }; m = Reshape t [1]",
           "e = SequenceEmpty dtype=10; q = SequenceInsert e s; m = SequenceAt q 0",
           "k = ConstantOfShape [1] value=float16[1]:0x3c00; m = Mul s k",
           "t = Cast s to=1; m = Cast t to=10",
       }) {
    check_gives(start + middle + "; Sqrt m", "float16[1]:0x5c00");
  }
}

TEST_CASE("a mask that is cast and then added is not rounded to infinity") {
  const std::string mask = "input m [-1000000000.0,-1000000000]; h = Cast m to=10; ";
  const std::string softmax = "z = Add float16[2]:0x0000,0x0000 u; y = Softmax z";
  check_gives(mask + "u = Reshape h [2]; " + softmax, "float16[2]:0x3800,0x3800");
}

TEST_CASE("a Cast to 16 bits rounds where its result reaches another with no arithmetic between") {
  const std::string start = "input x [2049.0,70000]; h = Cast x to=10; ";
  for (const char* middle : {
           "m = Identity h",
           "t = Unsqueeze h [0]; u = Transpose t; m = Reshape u [2]",
           "m = Gather h [0,1]",
           "m = Where bool[]:1 h float16[]:0x0000",
           "m = Pad h [0,0]",
           "m = If bool[]:1 then_branch={ return h } else_branch={ t = Neg h; return t }",
           "m = If bool[]:1 then_branch={ t = Cast x to=10; return t } else_branch={ return h }",
           "m = Loop 1 _ h body={ takes i c a; return c a }",
           "q = SequenceConstruct h; m = SequenceAt q 0",
       }) {
    check_gives(start + middle + "; Cast m to=1", "float32[2]:2048,inf");
  }
  check_gives(start + "CastLike h x", "float32[2]:2048,inf");
  check_gives(start + "Cast h to=6", "int32[2]:2048,2147483647");
  check_gives(start + "f = Cast h to=1; Sub f [1.0]", "float32[2]:2047,inf");
  check_gives("h = Cast [2049] to=10; Cast h to=7", "int64[1]:2048");
  check_gives("h = Cast [257.0] to=16; Cast h to=1", "float32[1]:256");
  check_gives("h = Cast [257.0] to=10; b = Cast h to=16; Cast b to=1", "float32[1]:256");
  // It is then rounded for all of its readers.
  check_gives(start + "s = Add h h; c = Concat h s axis=0; Cast c to=1",
              "float32[4]:2048,inf,4096,inf");
}

TEST_CASE("QuantizeLinear, BitCast and comparisons read the result of a Cast rounded") {
  const std::string start = "input x [2.5001]; h = Cast x to=10; ";
  check_gives(start + "QuantizeLinear h float16[]:0x3c00 int8[]:0", "int8[1]:2");
  check_gives(start + "r = Reshape h [1]; QuantizeLinear r float16[]:0x3c00 int8[]:0", "int8[1]:2");
  check_gives("opset 26; " + start + "BitCast h to=4", "uint16[1]:16640");
  check_gives("opset 26; s = Add float16[1]:0x3c00 float16[1]:0x3c00; BitCast s to=4",
              "uint16[1]:16384");
  check_gives("opset 26; h = BitCast uint16[1]:23552 to=10; s = Mul h h; Sqrt s",
              "float16[1]:0x5c00");
  check_gives(start + "Equal h float16[]:0x4100", "bool[1]:1");
}

TEST_CASE("the result of a Cast equals its own maximum") {
  const std::string start = "input x [0.1,0.7,0.3]; h = Cast x to=10; m = ReduceMax h; ";
  check_gives(start + "Equal h m", "bool[3]:0,1,0");
  check_gives(start + "a = Cast h to=1; b = Cast m to=1; Equal a b", "bool[3]:0,1,0");
  check_gives(start + "t = Transpose h; Equal t h", "bool[3]:1,1,1");
}

TEST_CASE("half floats that are only moved keep their bits") {
  check_gives("input x float16[2,1]:0x7c01,0xffff; Transpose x", "float16[1,2]:0x7c01,0xffff");
}

TEST_CASE("half floats are fused as float32 is") {
  const auto check = [](const std::string& model, const std::string& operators) {
    INFO(model);
    // A fused function has its constants to full precision.
    CHECK_EQ(check_same_outputs(model + "; z = Cast y to=1", {1e-5, 2e-3}), operators);
  };
  check("input x float16[3,8]; p = MatMul x float16[8,5]; b = Add p float16[5]; Relu b",
        "Cast fourlane.MatMul");
  // The root of 2, 1 and 0.5, and then 3, 0, 6 and a sixth, as near as each type has them.
  check(
      "input x float16[3,8]; d = Div x float16[]:0x3da8; e = Erf d; g = Add e float16[]:0x3c00; m "
      "= Mul x g; Mul m float16[]:0x3800",
      "Cast Gelu");
  check(
      "input x bfloat16[3,8]; a = Add x bfloat16[]:0x4040; c = Clip a bfloat16[]:0 "
      "bfloat16[]:0x40c0; m = Mul x c; Mul m bfloat16[]:0x3e2b",
      "Cast HardSwish");
  check("input x bfloat16[3,8]; s = Sigmoid x; Mul x s", "Cast Swish");
  check(
      "input q float16[2,3,4]; input k float16[2,5,4]; input v float16[2,5,4]~2; t = Transpose k "
      "perm=[0,2,1]; s = MatMul q t; w = Softmax s; MatMul w v",
      "Cast Cast Cast fourlane.Attention{Transpose MatMul Softmax MatMul}");
  check(
      "opset 21; input x float16[1,64]; w = DequantizeLinear int4[64,3] float16[2,3] axis=0 "
      "block_size=32; p = MatMul x w; Add p float16[3]",
      "Cast fourlane.BlockMatMul");
}

// `weights` counts the elements of the large constant.
void check_stays_half(const std::string& model, size_t weights, const std::string& operators) {
  INFO(model);
  const std::string text = model + "; z = Cast y to=1";
  CHECK_EQ(check_same_outputs(text, {2e-4, 1e-5}), operators);
  Program program;
  compile_text(text, program);
  CHECK_LT(constant_bytes(program.graph), 3 * weights);
}

TEST_CASE("large weights stay in 16 bits") {
  for (const std::string type : {" float16", " bfloat16"}) {
    for (const char* rows :
         {"[1,300]", "[5,300]", "[6,300]", "[2,7,300]", "[400,300]", "[0,300]"}) {
      check_stays_half("input x" + type + rows + "; p = MatMul x" + type + "[300,261]; b = Add p" +
                           type + "[261]; Tanh b",
                       size_t{300} * 261, "Cast fourlane.MatMul{Tanh}");
    }
  }
  const std::string x = "input x float16[3,200]; ";
  check_stays_half(x + "Gemm x float16[100,200] float16[100] transB=1", 20000,
                   "Cast fourlane.MatMul");
  check_stays_half(x + "MatMul x float16[4,200,32]", 25600, "Cast MatMul");
  check_stays_half(x + "p = MatMul x float16[200,96]; Mul p float16[]:0x4000", 19200,
                   "Cast fourlane.MatMul{Mul}");
  check_stays_half("input x float32[3,200]; w = Cast float16[200,96] to=1; MatMul x w", 19200,
                   "MatMul");
  check_stays_half("input i [3,1]; r = Gather float16[100,200] i; Neg r", 20000, "Gather Cast Neg");

  const std::string image = "input x float16[2,64,5,6]; ";
  const std::string convolution = "Cast Conv";
  check_stays_half(image + "Conv x float16[80,64,2,2] float16[80] pads=[1,0,0,1]", 20480,
                   convolution);
  check_stays_half(image + "Conv x float16[256,16,2,2] group=4", 16384, convolution);
  for (const char* size : {"1,3]", "3,1]", "2,2]"})
    check_stays_half(std::string("input x float16[1,128,") + size +
                         "; Conv x float16[130,128,1,1] strides=[1,2]",
                     16640, convolution);
  check_stays_half("input x float16[1,128,1,1]; Conv x float16[130,128,1,1]", 16640, convolution);
}

TEST_CASE("weights in 16 bits take factors of any size") {
  const std::string product = "; w = Cast float16[2,8192] to=1; MatMul x w";
  // Those from 2^26 on cannot be scaled.
  for (const char* x : {"1,2,3,67108860", "1,2,3,67108864", "-1e30,0,1,2", "1,inf,nan,1e-40"})
    check_rewrite(std::string("input x float32[2,2]:") + x + product, "MatMul");
  check_rewrite("input x float32[2,3]; t = Transpose x; w = Cast float16[2,8192] to=1; MatMul t w",
                "Transpose MatMul");
}

TEST_CASE("weights in 16 bits serve where they are picked at run time, or change their form") {
  const auto check = [](const std::string& model, const std::string& kernel) {
    INFO(model);
    check_mentions(check_same_outputs(model + "; z = Cast y to=1", {5e-4, 1e-5}), kernel);
  };
  const std::string picked =
      "input x float16[2,8]; input i [3,1,0]; w = Gather float16[2048,8] i; ";
  check(picked + "t = Transpose w perm=[1,0]; s = MatMul x t; p = Softmax s; MatMul p w", "MatMul");
  check("input x float16[1,1024,5,5]; Conv x float16[1024,1,4,4] group=1024", "Conv");
  // The last of a matrix's weights is just under 128, is 128, or is infinite.
  std::string ones = "input x float16[1,2]; MatMul x float16[2,8192]:";
  for (int i = 1; i < 2 * 8192; ++i) ones += "0x3c00,";
  for (const char* last : {"0x57ff", "0x5800", "0x7c00"}) check(ones + last, "MatMul");
  check("input x float16[1,4,3]; input i [3,1]; w = Gather float16[2048,4,2] i; Conv x w", "Conv");
  check(
      "input x float16[1,48,5,6]; input i [0]; c = Conv x float16[48,48,3,3]; t = Gather "
      "float16[50000] i; Add c t",
      "Winograd2");
}

TEST_CASE("weights in 16 bits give the same bits on two threads") {
  for (const char* shapes :
       {"[40,300]; MatMul x float16[300,500]", "[600,300]; MatMul x float16[300,200]",
        "[6,50,200]; MatMul x float16[6,200,200]"}) {
    const OnnxFile file = write_onnx(std::string("input x float16") + shapes + "; z = Cast y to=1");
    const auto output_on = [&](size_t threads) {
      Session session(load_bytes(file.bytes, {.threads = threads}));
      session.set_input(0, file.feeds[0].view());
      session.run();
      return Tensor(session.output(0));
    };
    const Tensor alone = output_on(1);
    CHECK_EQ(std::memcmp(alone.data(), output_on(2).data(), alone.buffer()->size()), 0);
  }
}

}  // namespace
}  // namespace fourlane::test
