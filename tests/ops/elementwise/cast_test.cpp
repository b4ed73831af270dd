#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a float truncates to an integer, and saturates instead of trapping") {
  check_gives("Cast [1.9,-1.9] to=6", "int32[2]:1,-1");
  check_gives("Cast float32[3]:inf,-inf,nan to=6", "int32[3]:2147483647,-2147483648,0");
  check_gives("Cast float64[2]:1e30,-1e30 to=7",
              "int64[2]:9223372036854775807,-9223372036854775808");
  check_gives("Cast float64[2]:1e19,1e30 to=13",
              "uint64[2]:10000000000000000000,18446744073709551615");
}

TEST_CASE("an integer wraps, and anything but zero is true") {
  check_gives("Cast [257,-1] to=2", "uint8[2]:1,255");
  check_gives("Cast int8[1]:-1 to=7", "int64[1]:-1");
  check_gives("Cast uint64[1]:18446744073709551615 to=1", "float32[1]:1.84467e+19");
  check_gives("Cast [0,256,4294967296] to=9", "bool[3]:0,1,1");
  check_gives("Cast float32[3]:-0,0.5,nan to=9", "bool[3]:0,1,1");
  check_gives("CastLike bool[2]:0,1 1.0", "float32[2]:0,1");
}

TEST_CASE("a cast to a half float rounds once") {
  check_gives("Cast float64[2]:0x1.002000001p0,0x1.002p0 to=10", "float16[2]:0x3c01,0x3c00");
  check_gives("Cast [2049,2051,70000] to=10", "float16[3]:0x6800,0x6802,0x7c00");
  check_gives("Cast float16[1]:0xc500 to=16", "bfloat16[1]:0xc0a0");
  check_gives("h = Cast [1.0001] to=10; Cast h to=1", "float32[1]:1");
}

TEST_CASE("a cast to a type that the engine lacks is refused") {
  check_fails("Cast [1] to=14", "unsupported...Cast with type complex64");
  check_fails("Cast [1] to=0", "badModel...0 is not an element type");
}

}  // namespace
}  // namespace fourlane::test
