// Gradients through quantized operators, against those of the same graphs in floats.
#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

// Gives the gradient of "y" for "x", and then y. Its last input is the gradient that arrives at y.
Model gradient_model(std::string_view model, const ModelOptions& options = {}) {
  GraphBuilder g = graph_of(model);
  const GraphBuilder::Value y = g.op("Cast", {g.value("y")}, {{"to", 1}});
  const GraphBuilder::Value dx =
      g.gradients(y, {g.value("x")}, g.input("dy", DataType::float32))[0];
  return g.build({{"dx", g.op("Cast", {dx}, {{"to", 1}})}, {"result", y}}, options);
}

Tensor gradient_of(std::string_view model, const ModelOptions& options = {}) {
  const OnnxFile file = write_onnx(model);
  Session forward(load_bytes(file.bytes));
  Session backward(gradient_model(model, options));
  for (size_t i = 0; i < file.feeds.size(); ++i) {
    forward.set_input(i, file.feeds[i].view());
    backward.set_input(i, file.feeds[i].view());
  }
  forward.run();
  const Shape shape = forward.output(0).shape;
  const Floats dy = random_floats(shape.elements(), 5);
  backward.set_input(file.feeds.size(), {DataType::float32, shape, dy.data()});
  backward.run();
  return Tensor(backward.output(0));
}

// The tolerance is a part of the largest element.
void check_alike(const std::string& quantized, const std::string& floats, double tolerance = 1e-5) {
  INFO(quantized);
  std::string error = error_of([&] {
    const Tensor expected = gradient_of(floats, {.optimize = false});
    double largest = 0;
    for (const float each : expected.elements<float>())
      largest = std::max<double>(largest, std::abs(each));
    CHECK((largest > 0 || expected.shape().elements() == 0));
    std::vector<ModelOptions> choices{{.optimize = false}};
    for (const std::string& set : instruction_sets()) choices.push_back({set});
    for (const ModelOptions& options : choices) {
      const Tensor found = gradient_of(quantized, options);
      CHECK(bool(found.shape() == expected.shape()));
      CHECK_CLOSE(found.elements<float>(), to_doubles(expected.elements<float>()),
                  {tolerance * largest});
    }
  });
  CHECK_EQ(error, "no error");
}

// `product` has "{}" for its first input. The identity matrix brings its weights out as floats.
void check_product(const std::string& x, size_t depth, const std::string& product) {
  check_alike(fill_in("input x {}; {}", {x, fill_in(product.c_str(), {"x"})}),
              fill_in("input x {}; i = EyeLike float32[{},{}]; w = {}; MatMul x w",
                      {x, depth, depth, fill_in(product.c_str(), {"i"})}));
}

size_t count_of(const std::string& graph, std::string_view name) {
  return static_cast<size_t>(std::ranges::count(split(graph, " (\n"), name));
}

TEST_CASE("the gradient of MatMulNBits is that of its dequantized weights") {
  struct Sizes {
    size_t rows, depth, columns, block;
  };
  for (const auto [rows, depth, columns, block] :
       {Sizes{1, 16, 1, 16}, Sizes{7, 45, 19, 16}, Sizes{2, 101, 200, 32}, Sizes{13, 200, 5, 64},
        Sizes{3, 20, 9, 256}, Sizes{0, 32, 4, 32}}) {
    const size_t blocks = (depth + block - 1) / block;
    for (const size_t bits : {2, 4, 8}) {
      for (const std::string& zero_points :
           {std::string("_"), fill_in("uint8[{}]", {columns * ((blocks * bits + 7) / 8)}),
            fill_in("float32[{}]~3", {columns * blocks})}) {
        check_product(fill_in("float32[{},{}]", {rows, depth}), depth,
                      "com.microsoft:MatMulNBits {} " +
                          fill_in("uint8[{},{},{}] float32[{}] {} K={} N={} block_size={} bits={}",
                                  {columns, blocks, block * bits / 8, columns * blocks, zero_points,
                                   depth, columns, block, bits}));
      }
    }
  }
}

TEST_CASE("gradients of the other forms of weights in blocks") {
  const std::string sizes = " K=32 N=3 block_size=16";
  const std::string blocks = "com.microsoft:MatMulNBits {} uint8[3,2,8] float32[6]";
  check_product("float32[32]", 32, blocks + sizes);
  check_product("float32[2,3,32]", 32, blocks + sizes);
  check_product("float32[2,32]", 32,
                blocks +
                    " _ int32[32]:1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1,0" +
                    sizes);
  const std::string codes = "com.microsoft:MatMulBnb4 {} uint8[48] float32[6] quant_type=1" + sizes;
  check_product("float32[2,32]", 32, codes);
  check_product("float32[2,3]", 3, codes + " transB=0");
  check_alike(
      "input x float32[3]; com.microsoft:MatMulNBits float32[2,4,32] uint8[3,2,8] float32[6] _ _ "
      "x" +
          sizes,
      "input x float32[3]; Add float32[2,4,3] x");
}

TEST_CASE("the gradient of a product with many columns keeps its precision") {
  // Every weight is 1, so one long sum of float32 would be off by 1e-4.
  GraphBuilder g = graph_of(
      "input x float32[1,16]; w = Expand uint8[]:153 [49152,1,8]; s = Expand 1.0 [49152]; "
      "m = com.microsoft:MatMulNBits x w s K=16 N=49152 block_size=16; Mul m 0.1");
  Session session(g.build({{"", g.gradients(g.value("y"), {g.value("x")})[0]}}));
  run(session, "float32[1,16]");
  CHECK_CLOSE(Tensor(session.output(0)).elements<float>(), Doubles(16, 4915.2), {0, 1e-5});
}

TEST_CASE("a small gradient is not rounded between the casts of a model in half floats") {
  const std::string product = "com.microsoft:MatMulNBits h uint8[3,2,8] s K=32 N=3 block_size=16";
  const std::string start = "input x float32[2,32]; t = Cast float32[6] to=10; ";
  check_alike(start + "s = Identity t; h = Cast x to=10; m = " + product +
                  "; a = Cast m to=1; b = Cast a to=10; c = Cast b to=1; Mul c 1.0e-9",
              start + "s = Cast t to=1; h = Identity x; m = " + product + "; Mul m 1.0e-9", 1e-3);
}

TEST_CASE("the gradient of a product by dequantized weights keeps them quantized") {
  for (const std::string weights :
       {"w = DequantizeLinear int8[48,40] 0.1 int8[]:3",
        "w = DequantizeLinear uint8[48,40] float32[40] uint8[40]",
        "w = DequantizeLinear int4[48,40] float32[3,40] axis=0 block_size=16",
        "t = DequantizeLinear uint4[40,48] float32[40,2] uint4[40,2] block_size=32; w = Transpose "
        "t",
        "t = DequantizeLinear int8[40,48] float32[40] axis=0; w = Transpose t perm=[1,0]"}) {
    const std::string start = "opset 21; input x float32[5,48]; " + weights;
    check_alike(start + "; MatMul x w", start + "; MatMul x w");
    const std::string graph = gradient_model(start + "; MatMul x w").describe();
    INFO(graph);
    CHECK_EQ(count_of(graph, "BlockMatMul"), 1);
    CHECK_EQ(count_of(graph, "BlockMatMulGrad"), 1);
  }
  const std::string halves =
      gradient_model(
          "opset 21; input x float16[5,48]; s = Cast float32[40,3] to=10; "
          "w = DequantizeLinear int4[40,48] s block_size=16; Gemm x w transB=1")
          .describe();
  CHECK_EQ(count_of(halves, "BlockMatMulGrad"), 1);
}

TEST_CASE("quantization passes a gradient straight through, except where it saturates") {
  const auto pair = [](const std::string& parameters) {
    return "opset 21; input x float32[4,6]; q = QuantizeLinear x " + parameters +
           "; DequantizeLinear q " + parameters;
  };
  const auto clipped = [](const std::string& low, const std::string& high) {
    return "input x float32[4,6]; m = Max x " + low + "; Min m " + high;
  };
  check_alike(pair("0.002"), clipped("-0.001", "0.511"));
  check_alike(pair("0.004 int8[]:-28"), clipped("-0.402", "0.622"));
  check_alike(pair("0.00001 int16[]:0"), clipped("-0.327685", "0.327675"));
  check_alike(pair("0.1 int4[]:-3"), clipped("-0.55", "1.05"));
  check_alike(pair("[0.002,1,0.002,1] uint8[4]:0,9,255,9 axis=0"),
              clipped("float32[4,1]:-0.001,-9,-0.511,-9", "float32[4,1]:0.511,9,0.001,9"));
  check_alike(
      pair("float32[2,6]:1,1,1,1,1,1,0.002,0.002,0.002,0.002,0.002,0.002 axis=0 block_size=2"),
      clipped("float32[4,1]:-0.5,-0.5,-0.001,-0.001", "float32[4,1]:9,9,0.511,0.511"));
}

TEST_CASE("a gradient passes a cast to 8-bit floats, and their quantizers refuse it") {
  const std::string start = "opset 21; input x float32[4,6]; ";
  check_alike(start + "q = Cast x to=17; t = Transpose q; Cast t to=1", start + "Transpose x");
  for (const char* rounding : {"Cast x to=17", "QuantizeLinear x 0.5 output_dtype=17"}) {
    check_mentions(
        error_of([&] { gradient_model(start + "q = " + rounding + "; DequantizeLinear q 0.5"); }),
        "unsupported...DequantizeLinear node");
  }
}

TEST_CASE("gradients of products with dynamic quantization") {
  const std::string matrix =
      "input x float32[2,3,20]; constant w uint8[20,7]; constant s float32[7]; constant z "
      "uint8[7]; ";
  const std::string floats = matrix + "d = DequantizeLinear w s z; MatMul x d";
  check_alike(matrix + "com.microsoft:DynamicQuantizeMatMul x w s z float32[7]", floats);
  check_alike(
      matrix + "q a b = DynamicQuantizeLinear x; com.microsoft:MatMulIntegerToFloat q w a s b z",
      floats);
  const std::string graph =
      gradient_model(matrix + "com.microsoft:DynamicQuantizeMatMul x w s z").describe();
  CHECK_EQ(count_of(graph, "IntegerMatMul"), 1);
  CHECK_EQ(count_of(graph, "BlockMatMulGrad"), 1);

  const std::string image = "input x float32[2,4,5,5]; constant w int8[6,2,3,3]; ";
  const std::string window = " group=2 strides=[2,1] pads=[1,0,1,1]";
  check_alike(image + "q a b = DynamicQuantizeLinear x; c = ConvInteger q w b int8[]:3" + window +
                  "; d = Add c int32[6,1,1]:1,2,3,4,5,6; e = Cast d to=1; Mul e a",
              image + "d = DequantizeLinear w 1.0 int8[]:3; Conv x d" + window);
}

// In these, x is made of whole steps, and so is not changed by its quantization.
TEST_CASE("gradients of operators with static quantization") {
  const auto start = [](const std::string& shape) {
    return "input k uint8" + shape +
           "; constant s 0.125; constant z uint8[]:120; x = DequantizeLinear k s z; "
           "q = QuantizeLinear x s z; constant t 0.5; constant u int8[]:-9; ";
  };
  const std::string dequantize = "; DequantizeLinear r t u";
  const std::string clip = "; Clip r -59.75 68.25";

  const std::string matrix = start("[2,3,20]") +
                             "constant w int8[20,3]; constant a [0.03125,0.0625,0.015625]; "
                             "constant b int8[3]:0,5,-7; d = DequantizeLinear w a b; ";
  check_alike(matrix + "r = QLinearMatMul q s z w a b t u" + dequantize,
              matrix + "r = MatMul x d" + clip);
  check_alike(
      matrix + "e = DequantizeLinear q s z; m = MatMul e d; r = QuantizeLinear m t u" + dequantize,
      matrix + "r = MatMul x d" + clip);

  const std::string rows = start("[2,3,4]");
  check_alike(rows + "p = Transpose q perm=[0,2,1]; r = QLinearMatMul q s z p s z t u" + dequantize,
              rows + "p = Transpose x perm=[0,2,1]; r = MatMul x p" + clip);
  check_alike(rows +
                  "r = com.microsoft:QLinearSoftmax q s z 0.004 uint8[]:200 opset=13; "
                  "DequantizeLinear r 0.004 uint8[]:200",
              rows + "r = Softmax x; Clip r -1.0 0.222", 1e-4);

  const std::string image = start("[2,2,6,6]") +
                            "constant w int8[3,2,3,3]; constant a [0.03125,0.0625,0.015625]; "
                            "constant b int8[3]:0,5,-7; constant c int32[3]:900,-5000,0; "
                            "d = DequantizeLinear w a b axis=0; both = Mul a s; "
                            "bias = DequantizeLinear c both axis=0; ";
  const std::string floats =
      image + "m = MaxPool x kernel_shape=[2,2]; r = Conv m d bias pads=[1,1,1,1]" + clip;
  const std::string pooled = image + "m = MaxPool q kernel_shape=[2,2]; ";
  check_alike(pooled + "r = QLinearConv m s z w a b t u c pads=[1,1,1,1]" + dequantize, floats);
  const std::string pairs = pooled +
                            "e = DequantizeLinear m s z; f = Conv e d bias pads=[1,1,1,1]; "
                            "r = QuantizeLinear f t u" +
                            dequantize;
  check_alike(pairs, floats);
  // The filters stay in 8 bits between runs.
  check_mentions(gradient_model(pairs).describe(),
                 "IntegerConv...DequantizeLinear(int8...ConvInputGrad");
}

}  // namespace
}  // namespace fourlane::test
