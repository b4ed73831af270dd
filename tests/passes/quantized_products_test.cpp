// Where quantized values are compared, the scales are powers of two, so that the float graph is
// exact too.
#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const std::string matmul = "fourlane.IntegerMatMul";
const std::string conv = "Transpose fourlane.IntegerConv Transpose";
// Alone, a convolution with few outputs would be computed in float32.
const std::string negated_conv = "Transpose fourlane.IntegerConv Neg Transpose";

TEST_CASE("integer products of either sign take the kernels, with any zero points") {
  for (const std::string a : {"uint8", "int8"}) {
    for (const std::string b : {"uint8", "int8"}) {
      const std::string product = "input x " + a + "[2,5,19]; MatMulInteger x " + b + "[19,11] ";
      check_rewrite(product, matmul);
      check_rewrite(product + a + "[] " + b + "[11]", matmul);
      check_rewrite(
          "input w " + b + "[3,1,19,4]; input x " + a + "[2,5,19]; MatMulInteger x w _ " + b + "[]",
          matmul);
      const std::string fed =
          "input w " + b + "[2,19,11]; input z " + b + "[11]; input x " + a + "[5,19]; ";
      check_rewrite(fed + "MatMulInteger x w _ z", matmul);
      check_rewrite(fed + "QLinearMatMul x 0.5 " + a + "[] w float32[11] z 64.0 int8[]", matmul);
      const std::string image = "input x " + a + "[2,6,9,8]; ConvInteger x " + b;
      const std::string zero = " " + a + "[] " + b;
      check_rewrite(image + "[10,6,3,2]" + zero + "[10] pads=[1,0,2,1] strides=[2,1]", conv);
      for (const std::string& thin :
           {"[4,3,2,3]" + zero + "[] group=2 dilations=[1,2] pads=[1,1,1,1]",
            "[6,1,3,3]" + zero + "[6] group=6 pads=[1,1,1,1]",
            "[6,1,2,5]" + zero + "[] group=6 pads=[7,0,9,2] strides=[3,2] dilations=[2,1]",
            "[12,1,3,3]" + zero + "[12] group=6"}) {
        check_rewrite(image + thin + "; z = Neg y", negated_conv);
        check_rewrite(image + thin, "Cast Sub Conv Cast");
      }
    }
  }
  check_rewrite(
      "input x uint8[1,3,4,5,6]; ConvInteger x int8[5,3,2,2,2] uint8[]:9 pads=[1,1,1,1,1,1]", conv);
  check_rewrite("input x uint8[1,2,300]; ConvInteger x uint8[2,1,290] group=2", conv);
  check_rewrite(
      "input x uint8[1,40,90,70]; ConvInteger x int8[40,1,3,3] uint8[]:9 group=40 pads=[1,1,1,1]; "
      "z = Neg y",
      negated_conv);
  check_rewrite("input x uint8[7]; MatMulInteger x int8[7]", matmul);
  check_rewrite("input x uint8[2,0]; MatMulInteger x int8[0,3]", matmul);
  check_rewrite("input x uint8[0,2]; MatMulInteger x int8[2,3]", matmul);
  check_rewrite("input x uint8[3,3]; MatMulInteger x int8[3,3] uint8[3]", "MatMulInteger");
  check_fails("input w int8[3,4]; input z int8[3]; MatMulInteger uint8[2,3] w _ z", "badShape");
}

TEST_CASE("3x3 convolutions of integers take Winograd's method where it is exact and affordable") {
  // The other constant leaves room for the larger weights.
  const auto model = [](const std::string& image, const std::string& rest) {
    return "input x " + image + "; y = ConvInteger x " + rest + "; input i [0]; " +
           "g = Gather float32[40000] i; return y g";
  };
  const std::string tiled = "Transpose fourlane.IntegerWinograd Transpose Gather";
  const std::string direct = conv + " Gather";
  check_rewrite(model("uint8[2,16,7,9]", "int8[19,16,3,3] uint8[] pads=[1,1,1,1]"), tiled);
  check_rewrite(model("int8[1,32,40,14]", "int8[16,32,3,3] int8[] int8[]:0 pads=[0,2,1,0]"), tiled);
  check_rewrite(model("int8[1,16,3,3]", "int8[16,16,3,3]"), tiled);
  check_rewrite(model("uint8[1,16,4,230]", "int8[16,16,3,3]"), tiled);
  check_rewrite(model("uint8[1,16,5,5]", "int8[16,16,3,3] _ int8[]:1"), direct);
  check_rewrite(model("uint8[1,16,5,5]", "uint8[16,16,3,3]"), direct);
  check_rewrite(model("uint8[1,24,5,5]", "int8[16,24,3,3]"), direct);
  check_rewrite(model("uint8[1,16,5,5]", "int8[16,16,3,3] strides=[1,2]"), direct);
  check_rewrite("input x uint8[1,16,5,5]; ConvInteger x int8[16,16,3,3]", conv);
}

TEST_CASE("a product of floats is not given to integers whose sum could wrap") {
  const auto model = [](const std::string& depth) {
    return "input x uint8[1," + depth + "]; a = DequantizeLinear x 0.5; constant c uint8[" + depth +
           ",2]; constant s 0.5; w = DequantizeLinear c s; MatMul a w";
  };
  CHECK_EQ(check_same_outputs(model("33025"), {0, 1e-5}), "fourlane.IntegerMatMul");
  CHECK_EQ(check_same_outputs(model("33026"), {0, 1e-5}), "DequantizeLinear fourlane.BlockMatMul");
}

TEST_CASE("sums of bytes that are taken in float32 are exact at their largest") {
  const auto filled = [](const std::string& shape, int count) {
    std::string text = " uint8" + shape + ":255";
    for (int i = 1; i < count; ++i) text += ",255";
    return text;
  };
  check_gives(
      "c = ConvInteger" + filled("[1,2,8,8]", 128) + filled("[2,1,8,8]", 128) + " group=2; Neg c",
      "int32[1,2,1,1]:-4161600,-4161600");
  check_gives("ConvInteger" + filled("[1,1,258]", 258) + filled("[1,1,258]", 258),
              "int32[1,1,1]:16776450");
  check_gives("ConvInteger" + filled("[1,1,259]", 259) + filled("[1,1,259]", 259),
              "int32[1,1,1]:16841475");
}

TEST_CASE("a dynamic product takes its scale, its bias and what follows") {
  const std::string start =
      "input x float32[2,5,12]; q s z = DynamicQuantizeLinear x; i = MatMulInteger q int8[12,12] "
      "z; c = Cast i to=1; ";
  const std::string scaled = start + "k = Mul s float32[12]; m = Mul c k; ";
  const std::string fused = "DynamicQuantizeLinear Mul " + matmul;
  check_rewrite(scaled + "b = Add float32[12]~2 m; r = Add b x; Relu r", fused);
  check_rewrite(scaled + "Tanh m", fused + "{Tanh}");
  check_rewrite(scaled + "Mul m 3.0", fused + "{Mul}");
  check_rewrite(start + "Mul s c", "DynamicQuantizeLinear " + matmul);
  check_rewrite(
      "input x float32[2,12]; com.microsoft:DynamicQuantizeMatMul x uint8[12,7] float32[7] "
      "uint8[7] float32[7]~2",
      fused);
  check_rewrite(
      "input x float32[1,3,6,6]; q s z = DynamicQuantizeLinear x; i = ConvInteger q uint8[4,3,3,3] "
      "z uint8[]:99; c = Cast i to=1; k = Mul s 0.1; m = Mul c k; Add m float32[1,4,1,1]",
      "DynamicQuantizeLinear Mul Transpose fourlane.IntegerConv Transpose");

  const std::string apart = "DynamicQuantizeLinear " + matmul + " Cast Mul";
  check_rewrite(start + "Mul c float32[5,1]", apart);
  check_rewrite(start + "Mul c float32[1,1,1,12]", apart);
  check_rewrite(start + "y = Mul c s; return y i", apart);
}

TEST_CASE("a dynamic convolution takes a bias that is added to its sums") {
  const auto model = [](const std::string& filters, const std::string& list, const char* shape) {
    return "input x float32[2,4,6]; q s z = DynamicQuantizeLinear x; i = ConvInteger q uint8" +
           filters + "; input b int32" + list + "; r = Reshape b " + shape +
           "; a = Add i r; c = Cast a to=1; Mul c s";
  };
  const auto absorbs = [](const std::string& text) {
    return check_same_outputs(text).find("Add") == std::string::npos;
  };
  CHECK(absorbs(model("[4,4,3] z", "[4]:900,-7,0,12345", "[1,-1,1]")));
  CHECK(absorbs(model("[4,4,3] z", "[1]:900", "[1,-1,1]")));
  CHECK(absorbs(model("[4,1,3] z group=4", "[4]:900,-7,0,12345", "[1,-1,1]")));
  CHECK_FALSE(absorbs(model("[4,4,3] z", "[4]:900,-7,0,12345", "[1,1,-1]")));
  CHECK_FALSE(absorbs(model("[4,4,3] z", "[4]:900,-7,0,12345", "[-1,1]")));
  CHECK_FALSE(absorbs(model("[1,4,3] z", "[4]:900,-7,0,12345", "[1,-1,1]")));
}

TEST_CASE("unsigned weights lose their zero point if a signed byte holds every difference") {
  const auto weights_type = [](const std::string& weights_and_zero) {
    const std::string model = "input x uint8[3,2]; MatMulInteger x " + weights_and_zero;
    check_rewrite(model, matmul);
    Program program;
    compile_text(model, program);
    return program.graph.values[program.graph.body.nodes.back().inputs[1]].type;
  };
  CHECK(weights_type("uint8[2,2]:0,191,64,70 _ uint8[]:64") == DataType::int8);
  CHECK(weights_type("uint8[2,2]:0,192,64,70 _ uint8[]:64") == DataType::uint8);
  CHECK(weights_type("uint8[2,2]:72,255,200,99 uint8[]:7 uint8[1]:200") == DataType::int8);
  CHECK(weights_type("uint8[2,2]:71,255,200,99 uint8[]:7 uint8[1]:200") == DataType::uint8);
  CHECK(weights_type("uint8[2,2]:1,2,3,4 _ uint8[2]:1,2") == DataType::uint8);
}

TEST_CASE("QLinear products give the same values as their plain forms") {
  check_rewrite(
      "input x uint8[9,19]; QLinearMatMul x 0.02 uint8[]:117 int8[19,11] float32[11] int8[11] 1.7 "
      "uint8[]:131",
      matmul);
  for (const std::string filters :
       {"[6,6,3,3] float32[6] int8[6] 3.1 int8[]:-9 int32[6]:1,-2000,3,90000,5,2000000000",
        "[6,1,3,3] 0.3 int8[]:0 1.1 int8[]:5 int32[6]:1,-2000,3,9000,5,-2000000000 group=6"})
    check_rewrite(
        "input x int8[2,6,7,7]; QLinearConv x 0.02 int8[]:3 int8" + filters + " pads=[1,1,1,1]",
        conv);
  check_rewrite(
      "input x uint8[3,3]; QLinearMatMul x [0.1,0.2,0.3] uint8[3] int8[3,3] 0.1 int8[]:0 9.0 "
      "uint8[]:131",
      "QLinearMatMul");
}

TEST_CASE("products between DequantizeLinear and QuantizeLinear stay in 8 bits") {
  const std::string image =
      "input x int8[1,4,6,5]; a = DequantizeLinear x 0.125 int8[]:-3; b = DequantizeLinear "
      "int32[4]:40,-300,7,0 0.0625; ";
  const std::string filters = image +
                              "w = DequantizeLinear int8[4,4,3,3] [0.5,0.25,0.125,1] int8[4] "
                              "axis=0; c = Conv a w b pads=[1,1,1,1]; ";
  check_rewrite(filters + "QuantizeLinear c 32.0 int8[]:3", conv);
  check_rewrite(filters + "r = Clip c 0.0 600.0; QuantizeLinear r 16.0 uint8[]:11", conv);
  check_rewrite(filters + "Relu c", conv);
  check_rewrite(
      filters + "s = Add c a; QuantizeLinear s 32.0",
      "DequantizeLinear Transpose Transpose fourlane.IntegerConv QuantizeLinear Transpose");
  check_rewrite(image + "w = DequantizeLinear int8[4,4,1,1] [0.5,0.25,0.125,1] axis=1; Conv a w",
                "DequantizeLinear Conv");

  const std::string rows = "input x uint8[5,4]; a = DequantizeLinear x 0.25 uint8[]:100; ";
  check_rewrite(rows +
                    "w = DequantizeLinear int8[3,4] [0.5,0.25,1] axis=0; g = Gemm a w [1.0,2,-3] "
                    "transB=1; QuantizeLinear g 32.0 uint8[]:128",
                "Shape Concat " + matmul + " Reshape");
  check_rewrite(rows + "t = Transpose a; m = MatMul a t; QuantizeLinear m 16.0",
                "Transpose " + matmul);
}

TEST_CASE("quantized weights of a float product stay packed") {
  const auto check_packed = [](const std::string& weights, const std::string& rest = "MatMul x w",
                               const std::string& kernel = "fourlane.BlockMatMul") {
    for (const char* rows : {"[2,80]", "[3,3,80]"}) {
      const std::string model =
          std::string("input x float32") + rows + "; w = DequantizeLinear " + weights + "; " + rest;
      INFO(model);
      CHECK_EQ(check_same_outputs(model, {1e-3, 1e-5}), kernel);
    }
  };
  check_packed("int4[80,7] float32[3,7] axis=0 block_size=32");
  check_packed("uint4[80,7] float32[2,7] uint4[2,7] axis=0 block_size=48",
               "m = MatMul x w; b = Add m float32[7]; Relu b");
  check_packed("int4[7,80] float32[7,5] int4[7,5] axis=-1 block_size=16",
               "Transpose w perm=[1,0]; z = MatMul x y");
  check_packed("int8[80,7] float32[7] int8[7]");
  check_packed("uint8[80,7] 0.1 uint8[]:77", "m = MatMul x w; Sigmoid m",
               "fourlane.BlockMatMul{Sigmoid}");
  check_packed("int4[80,7] float32[10,7] axis=0 block_size=8", "MatMul x w", "MatMul");
  check_packed("int4[80,7] float32[80,1] axis=1 block_size=16", "MatMul x w", "MatMul");
  check_packed("int8[80,7] float32[80] axis=0", "MatMul x w", "MatMul");
}

TEST_CASE("constants of the wrong size are refused at load") {
  const auto check_refused = [](const std::string& model, const char* parts) {
    INFO(model);
    check_mentions(
        error_of([&] {
          load_text("input x uint8[2,4]; input f float32[2,32]; input i int64[1]:0; " + model);
        }),
        parts);
  };
  const std::string blocks = " K=32 N=3 block_size=16";
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,7] float32[6]" + blocks,
                "badModel...packed weights...48...42");
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,8] float32[5]" + blocks,
                "badModel...scales...6...5");
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,8] float32[6] uint8[6]" + blocks,
                "badModel...zero points...3...6");
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,8] float32[6] _ _ float32[2]" + blocks,
                "badModel...bias");
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,8] float32[6] K=32 N=3 block_size=24",
                "badModel...block_size");
  check_refused("com.microsoft:MatMulNBits f uint8[3,2,6] float32[6] bits=3" + blocks,
                "unsupported...3 bits");
  check_refused("com.microsoft:GatherBlockQuantized uint4[4,32] i float32[4,1] block_size=16",
                "badModel...scales...[4, 2]");
  check_refused(
      "com.microsoft:GatherBlockQuantized uint8[4,16] i float32[4,2] uint8[4,2] block_size=16",
      "badModel...zero points...[4, 1]");
  check_refused("w = DequantizeLinear int4[32,3] float32[1,3] axis=0 block_size=16; MatMul f w",
                "badModel...scale...[2, 3]");
  check_refused("w = DequantizeLinear int8[32,3] float32[3] int8[2]; MatMul f w",
                "badModel...zero point");
  check_refused(
      "s = Neg float32[1,3]; w = DequantizeLinear int4[32,3] s axis=0 block_size=16; MatMul f w",
      "badModel...DequantizeLinear...scale...[2, 3]");
  check_refused("w = DequantizeLinear int4[32,3] float32[1,1] axis=0 block_size=16; MatMul f w",
                "badModel...scale...[2, 3]");
  check_refused(
      "h = Cast f to=10; com.microsoft:MatMulNBits h uint8[3,2,8] float16[2]:0,0" + blocks,
      "badModel...scales...6...2");
  check_refused("com.microsoft:QLinearAdd x float32[4] _ x 1.0 _ 1.0", "badModel...1 element");
  check_refused("com.microsoft:QLinearSoftmax x 1.0 _ float32[2] opset=13", "badModel...1 element");
  check_refused("QLinearConv x float32[2] uint8[]:0 int8[3,1,1] 1.0 int8[]:0 1.0 uint8[]:0",
                "badModel...input's scale");
  check_refused("MatMulInteger x int8[4,3] _ int8[2]", "badModel...zero point");
  check_refused("QLinearMatMul x 1.0 uint8[]:0 int8[4,3] float32[4] int8[]:0 1.0 uint8[]:0",
                "badModel...scale");
  check_refused("QLinearConv x 1.0 uint8[]:0 int8[3,1,1] float32[2] int8[]:0 1.0 uint8[]:0",
                "badModel...scale");
  check_refused("com.microsoft:DynamicQuantizeMatMul f int8[32,3] float32[2]", "badModel...scale");
  check_refused("com.microsoft:QGemm x 1.0 uint8[]:0 int8[3,4] float32[4] int8[]:0 transB=1",
                "badModel...scale");
  check_refused("Neg int4[4]", "unsupported...int4");
  check_refused("Pow f int4[32]", "unsupported...int4");
}

}  // namespace
}  // namespace fourlane::test
