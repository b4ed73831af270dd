#include "passes/rewriter.h"

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

TEST_CASE("a rule is shown each node once, inner subgraphs first, and none that it adds") {
  const auto shown = [](Rewriter::Direction direction) {
    Graph graph = import_text(
        "input x float32[2]; input c bool[]:1; a = Neg x; "
        "If c then_branch={ t = Exp a; u = Abs t } else_branch={ return a }");
    std::string names;
    const auto rule = [&](Rewriter& r, const Node& node) {
      names.append(node.op->name).append(" ");
      if (node.is("Neg")) r.add(node, "Floor");
      return node.is("Neg");
    };
    Rewriter::run(graph, rule, direction);
    CHECK_EQ(operators_of(graph.body), "Floor fourlane.If{Exp Abs}{}");
    return names;
  };
  CHECK_EQ(shown(Rewriter::Direction::forward), "Exp Abs Neg fourlane.If ");
  CHECK_EQ(shown(Rewriter::Direction::backward), "Abs Exp fourlane.If Neg ");
}

TEST_CASE("a producer is the latest node to give a value, within the current subgraph") {
  Graph graph = import_text(
      "input x float32[2]; input c bool[]:1; a = Neg x; b = Exp a; "
      "i = If c then_branch={ t = Abs a } else_branch={ return x }; Tanh b; return y i");
  std::string found;
  Rewriter::run(graph, [&](Rewriter& r, const Node& node) {
    if (const Node* const producer = r.producer(node.input(0))) {
      found.append(node.op->name).append("(").append(producer->op->name);
      found.append(r.single_use_producer(node.input(0)) != nullptr ? ") " : ", shared) ");
    }
    if (node.is("Neg")) r.add(node, "Floor");
    return node.is("Neg");
  });
  CHECK_EQ(found, "Exp(Floor, shared) Tanh(Exp) ");
}

TEST_CASE("a producer that is taken leaves the graph, and is not shown") {
  Graph graph = import_text("input x float32[2]; a = Neg x; Abs a");
  const auto rule = [](Rewriter& r, const Node& node) {
    REQUIRE(node.is("Abs"));
    Node abs = node;
    abs.inputs = r.take_producer(node.inputs[0]).inputs;
    CHECK_EQ(r.producer(node.inputs[0]), nullptr);
    r.add(abs);
    return true;
  };
  Rewriter::run(graph, rule, Rewriter::Direction::backward);
  CHECK_EQ(operators_of(graph.body), "Abs");
}

}  // namespace
}  // namespace fourlane::test
