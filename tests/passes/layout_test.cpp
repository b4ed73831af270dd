#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

const std::string conv = R"(
    input x float32[2,3,4,5]
    input other float32[2,3,4,5]~2
    c = Conv x float32[3,3,3,3] pads=[1,1,1,1]
)";
const std::string pool = "; out = MaxPool y kernel_shape=[2,2]";

std::string between_windows(const std::string& node) { return conv + node + pool; }

TEST_CASE("images stay channels-last through elementwise operators") {
  check_rewrite(conv + "Sigmoid c" + pool, "Transpose fourlane.Conv{Sigmoid} MaxPool Transpose");
  check_rewrite(between_windows("Sub c 0.5"), "Transpose fourlane.Conv{Sub} MaxPool Transpose");
  for (const char* operand : {"float32[5]", "float32[4,1]", "float32[3,1,1]", "x"}) {
    check_rewrite(between_windows(std::string("Sub c ") + operand),
                  "Transpose Conv Sub MaxPool Transpose");
  }
  check_rewrite(conv + "Sub other c" + pool, "Transpose Conv Transpose Sub MaxPool Transpose");
  check_rewrite(conv + "input row float32[5]; Sub c row" + pool,
                "Transpose Conv Unsqueeze Transpose Sub MaxPool Transpose");
}

TEST_CASE("operators that name axes follow, with their axes renamed") {
  for (const char* node : {"Concat c x axis=1", "Concat c c axis=-1", "Slice c [1,0,1] [2,2,4]",
                           "Slice c [-1,1] [-9,3] [1,3] [-1,1]", "Pad c [0,1,2,0,1,0,0,3]",
                           "Pad c [1,2] _ [2] mode=reflect", "Resize c _ [1.0,1,2,1.5] mode=linear",
                           "Resize c _ _ [7] axes=[2]", "ReduceMax c [1]", "ReduceSum c [0,1]"}) {
    check_rewrite(between_windows(node),
                  "Transpose Conv " + split(node, " ")[0] + " MaxPool Transpose");
  }
  check_rewrite(conv + "a y = Split c [1,2] axis=1" + pool + "; return a out",
                "Transpose Conv Split Transpose MaxPool Transpose");
}

TEST_CASE("other readers get the image back channels-first") {
  check_rewrite(conv + "Flatten c", "Conv Flatten");
  check_rewrite(conv + "ReduceSum c [2] keepdims=0", "Conv ReduceSum");
  check_rewrite(conv + "Sub c float32[2,1,1,1,1]", "Conv Sub");
  check_rewrite(conv + "input z float32[5] as any; Sub c z", "Conv Sub");
  check_rewrite(conv + "Neg c; return c y", "Transpose Conv Transpose Neg Transpose");
  check_rewrite(conv + "input b bool[]:1; If b then_branch={ t = Neg c } else_branch={ return c }",
                "Conv fourlane.If{Neg}{}");
}

TEST_CASE("a lone convolution or pooling is left to choose its own layout") {
  const std::string image = "input x float32[2,3,9,20]; ";
  check_rewrite(image + "c = Conv x float32[2,3,3,3] float32[2]; r = Relu c; Tanh r",
                "fourlane.Conv{Tanh}");
  check_rewrite(image + "AveragePool x kernel_shape=[2,3]", "AveragePool");
  check_rewrite(image + "c = Conv x float32[3,3,1,1]; y i = MaxPool c kernel_shape=[2,2]",
                "Conv MaxPool");
}

TEST_CASE("layers with few channels are planar between channels-last neighbours") {
  check_rewrite(R"(input x float32[2,3,9,20]
                   c = Conv x float32[3,3,3,3] float32[3] pads=[1,1,1,1]
                   s = Add c x
                   r = Relu s
                   t = ConvTranspose r float32[3,2,2,2] strides=[2,2]
                   g = Sigmoid t
                   a = AveragePool g kernel_shape=[3,3] pads=[1,1,1,1]
                   AveragePool a kernel_shape=[7,17] pads=[3,8,3,8])",
                "Transpose fourlane.Conv fourlane.ConvTranspose{Sigmoid} AveragePool AveragePool "
                "Transpose");
  check_same_outputs("input x float16[1,4096,50]; c = Conv x float16[2,4096,2]; Cast c to=1",
                     {2e-3, 1e-3});
}

TEST_CASE("errors show shapes as the model has them") {
  check_fails("c = Conv float32[1,3,4,5] float32[6,3,1,1]; stem = Conv c float32[2,7,1,1]",
              R"(badShape: Conv node "stem" with float32[1, 6, 4, 5], float32[2, 7, 1, 1]...)"
              "need 7 input channels, but there are 6");
}

}  // namespace
}  // namespace fourlane::test
