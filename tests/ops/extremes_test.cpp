// Small files with extreme sizes or values, which must neither hang nor answer wrongly.
#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

TEST_CASE("a window takes no time in its padding") {
  check_gives("LpPool float32[1,1,1,1]:3 kernel_shape=[40000,40000] pads=[39999,39999,0,0]",
              "float32[1,1,1,1]:3");
  check_fails("AveragePool float32[1,1,1,1] kernel_shape=[65536,65536] pads=[65535,65535,0,0]",
              "limit");
}

TEST_CASE("nor does its gradient") {
  GraphBuilder g = graph_of(
      "input x float32[1,1,1,2] as [1,1,1,2]; "
      "AveragePool x kernel_shape=[40000,40000] auto_pad=SAME_LOWER");
  Session session(g.build({{"dx", g.gradients(g.value("y"), {g.value("x")})[0]}}));
  CHECK_EQ(run(session), "float32[1,1,1,2]:1,1");
}

TEST_CASE("an axis at the end of int64 is refused before a rewrite adds to it") {
  check_fails("Transpose float32[2,2] perm=[0,9223372036854775807]", "badAxis");
  check_fails(
      "s = MatMul float32[2,2] float32[2,2]; p = Softmax s axis=9223372036854775807; "
      "MatMul p float32[2,2]",
      "badAxis");
}

TEST_CASE("a region far larger than its image is refused") {
  check_fails("RoiAlign float32[1,1,2,2] float32[1,4]:0,0,30000,30000 [0]", "badInput...too large");
}

TEST_CASE("an empty tensor takes no time, however long its other axes are") {
  check_gives("Unique float32[0,2000000000] axis=0", "float32[0,2000000000]");
  check_gives("NonMaxSuppression float32[1,0,4] float32[1,700000000,0] 1", "int64[0,3]");
  check_gives("DFT float32[0,1,1] 200000001", "float32[0,200000001,2]");
}

TEST_CASE("Resize needs no more memory than its two ends") {
  check_gives("y = Resize float32[50000,1] _ _ [1,50000]; s = Shape y", "int64[2]:1,50000");
}

TEST_CASE("a cubic sample far outside is the border's value") {
  check_gives(
      "GridSample float32[1,1,2,2]:1,2,3,4 float32[1,1,1,2]:1e20,1e20 mode=cubic "
      "padding_mode=border",
      "float32[1,1,1,1]:4");
}

TEST_CASE("a parameter of the wrong shape does not broadcast") {
  check_fails("InstanceNormalization float32[1,1,2] float32[3] float32[3]", "badShape");
  check_fails("BatchNormalization float32[1,2] float32[2] float32[1] float32[2] float32[2]",
              "badShape");
  check_fails("LayerNormalization float64[1,2] float64[3,2]", "badShape");
  check_fails("NegativeLogLikelihoodLoss float64[1,2] [0] float64[3]", "badShape");
  check_mentions(error_of([] { load_text("com.microsoft:BiasGelu float32[2,2] float32[2,1]"); }),
                 "badShape...bias");
}

TEST_CASE("an attribute that contradicts the opset or the outputs is not passed over") {
  check_fails("y m v = BatchNormalization float32[2,1] [1.0] [0.0] [0.0] [1.0]",
              "badModel...training_mode");
  check_gives("Scan [1,2,3] num_scan_inputs=1 directions=[1] body={ takes r; return r }",
              "int64[3]:3,2,1");
}

TEST_CASE("a mode that is asked for is not replaced by another") {
  const std::string norm =
      "BatchNormalization float32[2,1]:1,3 [1.0] [0.0] [0.0] [1.0] epsilon=0.0 ";
  check_gives("opset 6; " + norm + "is_test=1", "float32[2,1]:1,3");
  check_fails("opset 6; " + norm + "is_test=0", "unsupported...is_test 0");
  check_fails("opset 6; y m v = " + norm + "is_test=1", "unsupported...is_test 1");
  check_fails(norm + "training_mode=1 spatial=0", "unsupported...training");
  check_gives("opset 6; Dropout [1.0,2] is_test=1", "float32[2]:1,2");
  check_fails("opset 6; Dropout [1.0,2] is_test=0", "unsupported...is_test 0");
}

TEST_CASE("Gemm's C never makes the result larger") {
  const std::string gemm = "Gemm float32[1,1]:2 float32[1,2]:3,4 ";
  check_gives(gemm + "float32[1,1,2]:10,20", "float32[1,2]:16,28");
  for (const char* c : {"float32[2,1,2]", "float32[1,2,2]", "float32[2,2]"})
    check_fails(gemm + c, "badShape...Gemm");
}

TEST_CASE("a parameter does not make the result larger than the input") {
  const std::string one = " [1.0]", two = " [1.0,2]";
  const auto check_refuses = [](const std::string& model, const std::string& what) {
    check_fails(model, "badShape..." + what + " is larger than the data");
  };
  const std::string norm = "BatchNormalization float32[2,1,3]";
  check_refuses(norm + two + two + two + two, "the scale");
  check_refuses(
      "c = Conv float32[1,2,3] float32[1,2,1]; BatchNormalization c" + two + two + two + two,
      "the scale");
  check_refuses(norm + two + one + one + one + " training_mode=1", "the scale");
  check_refuses(norm + one + two + one + one + " training_mode=1", "the bias");
  check_refuses("y m = " + norm + one + one + two + one + " training_mode=1",
                "a running statistic");

  const std::string column = "p = MatMul float32[3,4] float32[4,1]; com.microsoft:";
  for (const char* gelu : {"BiasGelu p", "FastGelu p"})
    check_refuses(column + gelu + two, "the bias");
  check_refuses(column + "SkipLayerNormalization p float32[3,2]" + two + " _" + two, "the bias");
  check_refuses(column + "SkipSimplifiedLayerNormalization p float32[3,2]" + two + two, "the bias");
  for (const char* skip : {"SkipLayerNormalization p", "SkipSimplifiedLayerNormalization p"})
    check_refuses(column + skip + " float32[2,3,1]" + one, "the skip input");

  check_gives("BatchNormalization float32[1,2]:1,2 [2.0] [1.0] [0.0] [1.0] epsilon=0.0",
              "float32[1,2]:3,5");
  check_gives("com.microsoft:BiasGelu [10.0,20] [1.0]", "float32[2]:11,21");
}

}  // namespace
}  // namespace fourlane::test
