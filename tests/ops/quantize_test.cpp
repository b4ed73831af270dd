#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("QuantizeLinear rounds ties to even and saturates") {
  check_gives("QuantizeLinear [0.5,1.5,2.5,-9.0,300.0] 1.0", "uint8[5]:0,2,2,0,255");
  check_gives("QuantizeLinear [1.0,-400.0,400.0] 2.0 int8[]:1", "int8[3]:1,-128,127");
  check_gives("QuantizeLinear float32[2,2]:2,2,4,4 [1.0,2.0] axis=0", "uint8[2,2]:2,2,2,2");
  check_fails("QuantizeLinear float32[2,2] [1.0,2.0,3.0]", "badShape...scale");
}

TEST_CASE("DequantizeLinear, per tensor and per axis") {
  check_gives("DequantizeLinear int8[2]:-128,127 0.5 int8[]:127", "float32[2]:-127.5,0");
  check_gives("DequantizeLinear uint8[1,2]:3,3 [1.0,2.0] uint8[2]:1,5", "float32[1,2]:2,-4");
}

TEST_CASE("Selu before opset 6 has shorter constants") {
  check_close("opset 5; Selu [-100.0]", {1}, {-1.6732 * 1.0507}, {0, 1e-6});
  check_close("opset 6; Selu [-100.0]", {1}, {-1.6732632 * 1.050701}, {0, 1e-6});
}

}  // namespace
}  // namespace fourlane::test
