// A small classifier and its loss, built from operators. After `cmake --install`, another project
// compiles this with find_package(fourlane) and the target fourlane::fourlane.
#include <fourlane.h>

#include <cstdio>

namespace {

void classify() {
  using fourlane::DataType;
  const float weights[] = {1, -1, 0, -1, 1, 0.5f};

  fourlane::GraphBuilder g;
  const auto x = g.input("x", DataType::float32, {{"batch", 2}});
  const auto labels = g.input("labels", DataType::int32, {{"batch"}});
  const auto w = g.constant({DataType::float32, {2, 3}, weights});
  const auto logits = g.op("MatMul", {g.op("Selu", {x}), w});
  const auto p = g.op("Softmax", {logits}, {{"axis", -1}});
  const auto loss = g.op("SoftmaxCrossEntropyLoss", {logits, labels});
  fourlane::Session session(g.build({{"p", p}, {"loss", loss}}));

  const float points[] = {2, 0, -1, 1};
  const int32_t classes[] = {0, 1};
  session.set_input(0, {DataType::float32, {2, 2}, points});
  session.set_input(1, {DataType::int32, {2}, classes});
  session.run();

  const auto* first = static_cast<const float*>(session.output(0).data);
  std::printf("first point: %.3f %.3f %.3f\n", first[0], first[1], first[2]);
  std::printf("loss: %.4f\n", *static_cast<const float*>(session.output(1).data));
}

}  // namespace

int main() {
  try {
    classify();
  } catch (const fourlane::Error& error) {
    std::fprintf(stderr, "%s: %s\n", name_of(error.code()), error.what());
    return 1;
  }
}
