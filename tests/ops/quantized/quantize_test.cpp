#include <algorithm>
#include <cmath>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("QuantizeLinear rounds ties to even and saturates") {
  check_gives("QuantizeLinear [0.5,1.5,2.5,-9.0,300.0] 1.0", "uint8[5]:0,2,2,0,255");
  check_gives("QuantizeLinear [1.0,-400.0,400.0] 2.0 int8[]:1", "int8[3]:1,-128,127");
  check_gives("QuantizeLinear float32[2,2]:2,2,4,4 [1.0,2.0] axis=0", "uint8[2,2]:2,2,2,2");
  check_gives("QuantizeLinear float32[3]:nan,inf,-inf 1.0 uint8[]:9", "uint8[3]:0,255,0");
  check_fails("input x float32[2,2]; constant s [1.0,2.0,3.0]; QuantizeLinear x s",
              "badShape...scale");
}

TEST_CASE("on the CPU, NaN quantizes to the least value, whatever the type and the scale's shape") {
  const auto quantized = [](const std::string& parameters) {
    Session session(load_text("input x float32[1,3]; QuantizeLinear x " + parameters));
    return run(session, "float32[1,3]:nan,1,inf");
  };
  CHECK_EQ(quantized("1.0 int8[]:9"), "int8[1,3]:-128,10,127");
  CHECK_EQ(quantized("[1.0,1,1] int8[3]:9,9,9"), "int8[1,3]:-128,10,127");
  CHECK_EQ(quantized("1.0 int8[]:9 precision=11"), "int8[1,3]:-128,10,127");
  CHECK_EQ(quantized("1.0 int16[]:9"), "int16[1,3]:-32768,10,32767");
  CHECK_EQ(quantized("1.0 uint16[]:9"), "uint16[1,3]:0,10,65535");
}

TEST_CASE("DequantizeLinear, per tensor and per axis") {
  check_gives("DequantizeLinear int8[2]:-128,127 0.5 int8[]:127", "float32[2]:-127.5,0");
  check_gives("DequantizeLinear uint8[1,2]:3,3 [1.0,2.0] uint8[2]:1,5", "float32[1,2]:2,-4");
}

TEST_CASE("each run of elements has its own scale and zero point, however long it is") {
  constexpr double scales[] = {0.5, 0.25, 0.125, 0.0625};
  constexpr double zero_points[] = {-120, 0, 7, 120};
  const std::string lists = " [0.5,0.25,0.125,0.0625] int8[4]:-120,0,7,120";
  const std::string blocks = " float32[2,2]:0.5,0.25,0.125,0.0625 int8[2,2]:-120,0,7,120";
  const auto check_runs = [&](const std::string& x, const std::string& parameters, size_t run) {
    const Tensor given = parse_tensor(x);
    Doubles expected = to_doubles(given.elements<float>());
    for (size_t i = 0; i < expected.size(); ++i) {
      const double scale = scales[i / run % 4];
      const double zero_point = zero_points[i / run % 4];
      const double value =
          std::clamp(std::nearbyint(expected[i] / scale) + zero_point, -128.0, 127.0);
      expected[i] = (value - zero_point) * scale;
    }
    check_close("q = QuantizeLinear " + x + parameters + "; DequantizeLinear q" + parameters,
                given.shape(), expected, {});
  };
  check_runs("float32[2,4,31]", lists, 31);
  check_runs("float32[2,4,5,7]", lists, 35);
  check_runs("float32[2,32]", blocks + " block_size=16", 16);
  check_runs("float32[2,64]", blocks + " block_size=32", 32);
  check_fails("input x float32[2,40]; QuantizeLinear x [1.0,2,3] axis=0", "badShape...scale");
  check_gives("DequantizeLinear int32[2]:-3,2000000001 0.5 int32[]:0", "float32[2]:-1.5,1e+09");
}

TEST_CASE("Selu before opset 6 has shorter constants") {
  check_close("opset 5; Selu [-100.0]", {1}, {-1.6732 * 1.0507}, {0, 1e-6});
  check_close("opset 6; Selu [-100.0]", {1}, {-1.6732632 * 1.050701}, {0, 1e-6});
}

TEST_CASE("blocks may be ragged, and a constant tensor quantizes to its zero point") {
  check_gives("DequantizeLinear int8[1,3]:1,2,3 float32[1,2]:1,10 block_size=2",
              "float32[1,3]:1,2,30");
  check_gives("DequantizeLinear int32[1]:2000000001 1.0 int32[]:2000000000", "float32[1]:1");
  check_gives("x = Cast [7.45,1.35] to=10; s = Cast 0.1 to=10; QuantizeLinear x s",
              "uint8[2]:74,14");
  check_gives("y s z = DynamicQuantizeLinear [0.0,0]", "uint8[2]:0,0 float32[]:1 uint8[]:0");
  check_fails("input x float32[1,3]; QuantizeLinear x float32[1,3] block_size=2",
              "badShape...the scale");
}

TEST_CASE("integer products take a zero point for each row, column or filter") {
  check_gives("MatMulInteger uint8[2,1]:255,0 int8[1,2]:-128,127 uint8[2]:0,255 int8[2]:127,-128",
              "int32[2,2]:-65025,65025,65025,-65025");
  check_gives("ConvInteger int8[1,1,1]:5 uint8[2,1,2]:1,2,3,5 int8[]:3 uint8[2]:1,2 pads=[1,0]",
              "int32[1,2,1]:2,6");
  check_gives(
      "QLinearMatMul int8[1,1]:5 0.5 int8[]:0 int8[1,2]:1,100 [1.0,9] int8[]:0 1.0 uint8[]:1",
      "uint8[1,2]:3,255");
  check_fails("MatMulInteger uint8[1,1]:1 int8[1,1]:1 _ uint8[]:0", "badType...input 3");
}

}  // namespace
}  // namespace fourlane::test
