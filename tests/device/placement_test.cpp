#include <algorithm>

#include "graph/printer.h"
#include "tests/support/models.h"
#include "tests/support/split_session.h"

namespace fourlane::test {
namespace {

// The operators, with a star after each that is placed on the device.
std::string placement_of(const Subgraph& subgraph) {
  std::string text;
  for (const Node& node : subgraph.nodes) {
    text.append(text.empty() ? "" : " ").append(short_name(*node.op));
    if (node.on_device) text += "*";
    for (const Subgraph& inner : node.subgraphs) text += "{" + placement_of(inner) + "}";
  }
  return text;
}

std::string placement_of(std::string_view model, const Primitives& taken) {
  TestDevice device(taken);
  return placement_of(SplitSession(write_onnx(model).bytes, device).program().graph.body);
}

TEST_CASE("a node goes to the device if that supports its primitive and its type") {
  const char* const model = "input x float32[2,3]; s = Softmax x; t = Tan s; Tanh t";
  CHECK_EQ(placement_of(model, all_primitives()), "Softmax* Tan Tanh*");
  CHECK_EQ(placement_of(model, {Primitive::softmax}), "Softmax* Tan Tanh");
  CHECK_EQ(placement_of(model, {}), "Softmax Tan Tanh");
  CHECK_EQ(placement_of("input x float64[2]:1,2; Tanh x", all_primitives()), "Tanh");
}

TEST_CASE("work on indices stays on the CPU if the CPU needs its result") {
  const std::string ids = "input i int64[2]:0,1; f = Cast i to=1; t = Tanh f; ";
  CHECK_EQ(placement_of(ids + "Softmax t", all_primitives()), "Cast Tanh* Softmax*");
  CHECK_EQ(placement_of(ids + "s = Tan t; Softmax s", all_primitives()), "Cast Tanh Tan Softmax*");
  CHECK_EQ(
      placement_of("input i int64[2]:0,1; e = Gather float32[64,64] i; Tan e", all_primitives()),
      "Gather* Tan");
}

TEST_CASE("the device is told why each node stays on the CPU, unless it is shape arithmetic") {
  TestDevice device(all_primitives());
  const SplitSession session(
      write_onnx("input x float32[2]; input i int64[2]:0,1; input d float64[2]:1,2; s = Tan x; "
                 "j = Add i i; t = Tanh d; z = Shape x; m = Mul z z; return s j t m")
          .bytes,
      device);
  const std::multimap<std::string, CpuReason> expected{
      {"Tan", CpuReason::no_primitive}, {"Add", CpuReason::indices}, {"Tanh", CpuReason::type}};
  CHECK(device.cpu_nodes == expected);
}

TEST_CASE("the nodes of a branch are placed, and those of a loop stay on the CPU") {
  CHECK_EQ(placement_of("input c bool[]:1; input x float32[2]; "
                        "If c then_branch={ a = Tanh x } else_branch={ b = Tan x }",
                        all_primitives()),
           "If{Tanh*}{Tan}");
  CHECK_EQ(
      placement_of("input x float32[2]; Loop 2 _ x body={ takes i c a; b = Tanh a; return c b }",
                   all_primitives())
          .find('*'),
      std::string::npos);
}

TEST_CASE("the rewrites for the CPU leave the nodes of the device alone") {
  const char* const model =
      "input x float32[1,16,6,6]; constant w float32[16,16,3,3]; constant b float32[4,64]; "
      "c = Conv x w; MatMul c b";
  const auto packed_values = [&](const Primitives& taken) {
    TestDevice device(taken);
    const SplitSession session(write_onnx(model).bytes, device);
    return std::ranges::count_if(session.program().graph.values, &Value::packed);
  };
  check_mentions(placement_of(model, {}), "Winograd");
  CHECK_EQ(packed_values({}), 2);
  check_mentions(placement_of(model, {Primitive::convolution}), "Conv*");
  CHECK_EQ(packed_values({Primitive::convolution}), 1);
  CHECK_EQ(packed_values(all_primitives()), 0);
}

}  // namespace
}  // namespace fourlane::test
