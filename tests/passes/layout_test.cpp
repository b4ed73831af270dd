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
  check_rewrite(conv + "Flatten c", "Transpose Conv Transpose Flatten");
  check_rewrite(conv + "ReduceSum c [2] keepdims=0", "Transpose Conv Transpose ReduceSum");
  check_rewrite(conv + "Sub c float32[2,1,1,1,1]", "Transpose Conv Transpose Sub");
  check_rewrite(conv + "input z float32[5] as any; Sub c z", "Transpose Conv Transpose Sub");
  check_rewrite(conv + "Neg c; return c y", "Transpose Conv Transpose Neg Transpose");
  check_rewrite(conv + "input b bool[]:1; If b then_branch={ t = Neg c } else_branch={ return c }",
                "Transpose Conv Transpose fourlane.If{Neg}{}");
}

TEST_CASE("errors show shapes as the model has them") {
  check_fails("c = Conv float32[1,3,4,5] float32[6,3,1,1]; stem = Conv c float32[2,7,1,1]",
              R"(badShape: Conv node "stem" with float32[1, 6, 4, 5], float32[2, 7, 1, 1]...)"
              "need 7 input channels, but there are 6");
}

}  // namespace
}  // namespace fourlane::test
