#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

TEST_CASE("only what is gathered from a quantized table is dequantized") {
  const std::string picks = "input i int64[2,2]:4,0,-1,2; t = DequantizeLinear ";
  check_rewrite(picks + "uint8[5,6] 0.3 uint8[]:9; Gather t i", "Gather DequantizeLinear");
  for (const char* table :
       {"int8[5,6] float32[5] int8[5] axis=0", "uint8[5,6] float32[6]", "int4[5,7] 0.5 int4[]",
        "uint4[5,7] float32[5,3] uint4[5,3] block_size=3",
        "int8[5,6,2] float32[3,6,2] axis=0 block_size=2"}) {
    check_rewrite(picks + table + "; Gather t i", "fourlane.GatherDequantized");
    check_rewrite(picks + table + "; Gather t i axis=1", "fourlane.GatherDequantized");
    check_rewrite(picks + table + "; c = Cast t to=11; Gather c i",
                  "fourlane.GatherDequantized Cast");
  }
  check_fails(
      "constant c int4[5,4]; constant s 0.5; t = DequantizeLinear c s; input i int64[1]:5; Gather "
      "t i",
      "badIndex...5");
}

TEST_CASE("a shape is read from the quantized values, whatever their scales") {
  check_rewrite("input q int8[5,6]; x = DequantizeLinear q float32[5] axis=0; Shape x", "Shape");
}

}  // namespace
}  // namespace fourlane::test
