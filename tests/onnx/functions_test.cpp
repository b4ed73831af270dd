#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

const std::string leaky = "function Leaky { takes a; b = LeakyRelu a alpha=@slope }; ";

TEST_CASE("a function takes its attributes from each call") {
  check_gives(leaky + "a = local:Leaky [-4.0] slope=0.5; b = local:Leaky a; return a b",
              "float32[1]:-2 float32[1]:-0.02");
  check_gives(
      leaky + "function Outer { takes a; b = local:Leaky a slope=@s }; local:Outer [-4.0] s=0.25",
      "float32[1]:-1");
}

TEST_CASE("a function's inputs may be left out, and its subgraphs see its attributes") {
  check_gives("function Limit { takes x low high; y = Clip x low high }; local:Limit [1,9] _ 5",
              "int64[2]:1,5");
  check_gives(
      "function Pick { takes c x; y = If c then_branch={ t = LeakyRelu x alpha=@slope } "
      "else_branch={ return x } }; local:Pick bool[]:1 [-2.0] slope=2.0",
      "float32[1]:-4");
}

TEST_CASE("functions that would make too many nodes are refused before they make any") {
  std::string model = "function F0 { takes a; b = Neg a }";
  for (int i = 1; i <= 30; ++i) {
    const std::string inner = " = local:F" + std::to_string(i - 1);
    model.append("; function F").append(std::to_string(i)).append(" { takes a; b").append(inner);
    model.append(" a; c").append(inner).append(" b }");
  }
  check_gives(model + "; local:F5 [3]", "int64[1]:3");
  const std::string file = write_onnx(model + "; local:F30 [3]").bytes;
  const size_t before = allocation_count();
  check_mentions(error_of([&] { load_bytes(file); }), "limit...nodes...1000000");
  CHECK_LT(allocation_count() - before, 10000);
}

TEST_CASE("a function is refused where it is broken") {
  check_fails("function Again { takes a; b = local:Again a }; local:Again [1]",
              "limit...nested deeper");
  check_fails(leaky + "local:Leaky [1.0] [2.0]", "badModel...at most 1");
  check_fails("x = Neg [1]; function Peek { takes a; b = Add a x }; local:Peek x",
              "badModel...nothing defines \"x\"");
  check_fails("function Odd { takes a; b = Frobnicate a }; local:Odd [1]",
              "unsupported...Frobnicate");
}

}  // namespace
}  // namespace fourlane::test
