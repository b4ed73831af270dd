#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("arithmetic broadcasts either side") {
  check_gives("Sub float32[2,1]:10,20 [1.0,2,3]", "float32[2,3]:9,8,7,19,18,17");
  check_gives("Div 6.0 [1.0,-4,0]", "float32[3]:6,-1.5,inf");
  check_gives("Mul float32[2,1,2]:1,2,3,4 float32[2,1]:1,10", "float32[2,2,2]:1,2,10,20,3,4,30,40");
  check_gives("Add int32[2,1]:10,20 int32[2]:1,2", "int32[2,2]:11,12,21,22");
  check_gives("Add float32[0,1] float32[3]", "float32[0,3]");
  check_gives("PRelu float32[2,2]:-1,2,-3,-4 float32[2,1]:2,0.5", "float32[2,2]:-2,2,-1.5,-2");
  check_fails("Add float32[2,3] float32[4]", "badShape...sizes 3 and 4");
  check_fails("Add [1] [1.0]", "badType...input 1 must be int64, but is float32");
}

TEST_CASE("Sum, Max and Min take any number of inputs") {
  check_gives("Sum [1.0,2]", "float32[2]:1,2");
  check_gives("Sum 1.0 2.0 [10.0,20] float32[2,1]:0,100", "float32[2,2]:13,23,113,123");
  check_gives("Max float32[3]:nan,1,5 float32[3]:1,nan,2 3.0", "float32[3]:nan,nan,5");
  check_gives("Min float64[3]:nan,1,5 float64[3]:1,nan,2", "float64[3]:nan,nan,2");
  check_gives("Max uint64[1]:18446744073709551615 uint64[1]:1", "uint64[1]:18446744073709551615");
}

TEST_CASE("integers wrap, and keep all 64 bits") {
  check_gives("Add int8[2]:127,-128 int8[2]:1,-1", "int8[2]:-128,127");
  check_gives("Sub uint8[1]:0 uint8[1]:1", "uint8[1]:255");
  check_gives("Add [9007199254740993] [2]", "int64[1]:9007199254740995");
  check_gives("Mul [4294967296] [4294967297]", "int64[1]:4294967296");
  check_gives("Pow [3,-2,2,-1] [39,3,-1,-3]", "int64[4]:4052555153018976267,-8,0,-1");
}

TEST_CASE("integer division truncates, and never traps") {
  check_gives("Div [7,-7,7] [2,2,-2]", "int64[3]:3,-3,-3");
  check_gives("Div [-9223372036854775808] [-1]", "int64[1]:-9223372036854775808");
  check_gives("Div int32[1]:-2147483648 int32[1]:-1", "int32[1]:-2147483648");
  check_gives("Mod [7,-7,7,-9223372036854775808] [3,3,-3,-1]", "int64[4]:1,2,-2,0");
  check_gives("Mod [7,-7,7] [3,3,-3] fmod=1", "int64[3]:1,-1,1");
  check_gives("Mod [-5.5] [2.0] fmod=1", "float32[1]:-1.5");
  check_fails("Div [1,2] [1,0]", "badInput...Div...divided by zero");
  check_fails("Mod uint8[1]:1 uint8[1]:0", "badInput...Mod...divided by zero");
}

TEST_CASE("Pow takes any exponent") {
  check_gives("Pow [-2.0,3] 2.0", "float32[2]:4,9");
  check_gives("Pow [-2.0,3] int32[1,1]:3", "float32[1,2]:-8,27");
  check_gives("Pow [4.0,-4,0] [0.5,0.5,0]", "float32[3]:2,nan,1");
  check_gives("Pow int32[1]:10 0.5", "int32[1]:3");
}

TEST_CASE("half floats are computed in float32") {
  check_gives("Add float16[2]:0x3c00,0x7bff float16[2]:0x4000,0x7bff", "float16[2]:0x4200,0x7c00");
}

}  // namespace
}  // namespace fourlane::test
