#include "passes/cpu/passes.h"
#include "passes/passes.h"
#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// The scales are powers of two, so that the float graph is exact too.
const std::string product = R"(
    input x uint8[5,4]
    sums = MatMulInteger x int8[4,3] uint8[]:100
    floats = Cast sums to=1
    p = Mul floats 0.25
)";

TEST_CASE("an integer product quantizes its own result, after its bias and its clamp") {
  check_rewrite(product + "QuantizeLinear p 32.0 int8[]:3", "fourlane.IntegerMatMul");
  check_rewrite(product + "b = Add p [64.0,-96,8]; r = Relu b; QuantizeLinear r 32.0 uint8[]:9",
                "fourlane.IntegerMatMul");
}

TEST_CASE("a product that has taken in an activation keeps its float result") {
  check_rewrite(product + "a = Neg p; QuantizeLinear a 32.0 int8[]:3",
                "fourlane.IntegerMatMul{Neg} QuantizeLinear");
}

TEST_CASE("requantization needs both nodes on the CPU") {
  const auto left_with_on_device = [](std::string_view op_name) {
    Graph graph = import_text(product + "QuantizeLinear p 32.0 int8[]:3");
    fuse_integer_products(graph);
    remove_dead_nodes(graph);
    for (Node& node : graph.body.nodes) node.on_device = node.is(op_name);
    fuse_requantization(graph);
    remove_dead_nodes(graph);
    return operators_of(graph.body);
  };
  CHECK_EQ(left_with_on_device(""), "Div fourlane.IntegerMatMul");
  CHECK_EQ(left_with_on_device("QuantizeLinear"), "fourlane.IntegerMatMul QuantizeLinear");
  CHECK_EQ(left_with_on_device("fourlane.IntegerMatMul"), "fourlane.IntegerMatMul QuantizeLinear");
}

}  // namespace
}  // namespace fourlane::test
