#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("LayerNormalization normalizes from its axis on, and broadcasts its scale") {
  const std::string norm = "LayerNormalization float32[2,2]:1,3,10,2 ";
  check_gives("y mean inverse = " + norm + "[2.0,3] [10.0,20] epsilon=0.0",
              "float32[2,2]:8,23,12,17 float32[2,1]:2,6 float32[2,1]:1,0.25");
  check_gives(norm + "float32[2,1]:2,3 1.0 epsilon=0.0", "float32[2,2]:-1,3,4,-2");
  check_gives(norm + "1.0 axis=0 epsilon=3.5", "float32[2,2]:-0.75,-0.25,1.5,-0.5");
  check_gives("LayerNormalization float32[0,2] float32[2]", "float32[0,2]");
  check_fails(norm + "float32[3]", "badShape");
}

TEST_CASE("BatchNormalization works along axis 1 at any rank") {
  const std::string parameters = " [2.0,3] [10.0,20] [1.0,2] [3.0,0] epsilon=1.0";
  check_gives("BatchNormalization float32[1,2]:3,4" + parameters, "float32[1,2]:12,26");
  check_gives("BatchNormalization float32[1,2,2]:1,2,3,4" + parameters,
              "float32[1,2,2]:10,11,23,26");
}

}  // namespace
}  // namespace fourlane::test
