#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

std::vector<std::byte> collected(const std::function<void(const ByteSink&)>& write) {
  std::vector<std::byte> file;
  write([&](std::span<const std::byte> piece) {
    file.insert(file.end(), piece.begin(), piece.end());
  });
  return file;
}

const std::string two_layers =
    "input x float32[1,3]; constant layers.up.weight float32[3,4]; "
    "constant layers.setup.weight float32[4,1]; "
    "h = MatMul x layers.up.weight; y = MatMul h layers.setup.weight";

float result_of(const Model& model) {
  Session session(model);
  session.set_input(0, parse_tensor("float32[1,3]=1,2,3").view());
  session.run();
  return *static_cast<const float*>(session.output(0).data);
}

TEST_CASE("a target is a whole name or what follows a dot, unless the caller has another rule") {
  GraphBuilder g = graph_of(two_layers);
  CHECK_THROWS_AS(g.lora({.targets = {"p"}}), Error);
  CHECK_THROWS_AS(g.lora({.rank = 0}), Error);
  g.lora({.targets = {"up"}});
  CHECK(g.parameters() == std::vector<std::string>{"base_model.model.layers.up.lora_A.weight",
                                                   "base_model.model.layers.up.lora_B.weight"});
  const auto ends = [](std::string_view target, std::string_view name) {
    return name.ends_with(target);
  };
  CHECK_EQ(graph_of(two_layers).lora({.targets = {"up"}, .matches = ends}).size(), 4);
}

TEST_CASE("a model that is loaded with a saved adapter computes what its trainer does") {
  GraphBuilder g = graph_of(two_layers);
  const std::vector<GraphBuilder::Output> outputs{{"y", g.value("y")}};
  const auto file = collected([&](const ByteSink& sink) { g.to_onnx(outputs, sink); });
  Trainer trainer(g, g.value("y"),
                  {.optimizer = {.learning_rate = 0.1}, .parameters = g.lora({.alpha = 3})});
  Session batch(trainer.model());
  batch.set_input(0, parse_tensor("float32[1,3]=1,2,3").view());
  const float before = trainer.step(batch);
  const auto adapter = collected([&](const ByteSink& sink) { trainer.save_adapter(sink); });
  const float after = result_of(Model::load(file, {.adapter = adapter}));
  CHECK_LT(after, before);
  CHECK_EQ(after, result_of(trainer.build(outputs)));
  CHECK_THROWS_AS(g.build(outputs, {.adapter = adapter}), Error);
}

}  // namespace
}  // namespace fourlane::test
