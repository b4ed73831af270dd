#include <utility>

#include "api/device_api.h"
#include "tests/support/allocations.h"
#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

// loss = the mean of (x w + b - t)^2
const std::string regression =
    "input x float32[4,3]; input t float32[4,2]; constant w float32[3,2]; constant b float32[2]; "
    "p = Gemm x w b; e = Sub p t; s = Mul e e; loss = ReduceMean s keepdims=0";

float step(Trainer& trainer, std::string_view feeds) {
  Session batch(trainer.model());
  size_t i = 0;
  for (const std::string& feed : split(feeds, " ")) batch.set_input(i++, parse_tensor(feed).view());
  return trainer.step(batch);
}

std::string collected(const std::function<void(const ByteSink&)>& write) {
  std::string file;
  write([&](std::span<const std::byte> piece) {
    file.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
  return file;
}

std::string checkpoint_of(const Trainer& trainer) {
  return collected([&](const ByteSink& sink) { trainer.save(sink); });
}

std::string restore(Trainer& trainer, std::string_view file) {
  return error_of([&] { trainer.restore(std::as_bytes(std::span(file))); });
}

TEST_CASE("an output never lies in live weights, even where the session's inputs are lent") {
  const GraphBuilder g = graph_of(regression);
  Trainer trainer(g, g.value("loss"), {});
  Session session(trainer.follow({{"w", g.value("w")}}));
  DeviceApi::lend_inputs(session);
  session.run();
  for (const NamedTensor& weights : trainer.weights())
    CHECK_NE(session.output(0).data, static_cast<const void*>(weights.tensor.data()));
}

TEST_CASE("a trainer fits a line on every instruction set, and its models agree") {
  const GraphBuilder g = graph_of(regression);
  for (const std::string& set : instruction_sets()) {
    Trainer trainer(g, g.value("loss"), {.optimizer = {.learning_rate = 0.05}, .model = {set}});
    Session follows(trainer.follow({{"p", g.value("p")}}));
    Session before(trainer.build({{"p", g.value("p")}}));
    const std::string x = "float32[3,3]:1,0,0,0,1,0,0,0,1";
    const std::string first = run(follows, x);
    for (int i = 0; i < 400; ++i) step(trainer, x + " float32[3,2]:1,2,3,4,5,6");
    CHECK_EQ(run(before, x), first);
    Session written(load_bytes(
        collected([&](const ByteSink& sink) { trainer.to_onnx({{"p", g.value("p")}}, sink); })));
    for (Session* session : {&follows, &written}) {
      run(*session, x);
      CHECK_CLOSE(Tensor(session->output(0)).elements<float>(), {1, 2, 3, 4, 5, 6}, {1e-2});
    }
  }
}

TEST_CASE("a step allocates nothing, and takes only a session of its own model") {
  const GraphBuilder g = graph_of(regression);
  Trainer trainer(g, g.value("loss"));
  Session batch(trainer.model());
  batch.set_input(0, parse_tensor("float32[4,3]").view());
  batch.set_input(1, parse_tensor("float32[4,2]").view());
  trainer.step(batch);
  const size_t before = allocation_count();
  trainer.step(batch);
  CHECK_EQ(allocation_count(), before);

  const size_t only_loss[] = {0};
  Session part(trainer.model(), only_loss);
  Session other(load_text(regression));
  for (Session* session : {&part, &other})
    check_mentions(error_of([&] { trainer.step(*session); }), "badInput...the trainer's model");
}

TEST_CASE("the batches of a step must come in their order") {
  const GraphBuilder g = graph_of(regression);
  Trainer trainer(g, g.value("loss"));
  Session batch(trainer.model());
  batch.set_input(0, parse_tensor("float32[4,3]").view());
  batch.set_input(1, parse_tensor("float32[4,2]").view());
  const auto check_refused = [&](size_t index, size_t count) {
    check_mentions(error_of([&] { trainer.step(batch, index, count); }), "badInput...not the next");
  };
  check_refused(0, 0);
  check_refused(1, 3);
  trainer.step(batch, 0, 3);
  check_refused(2, 3);
  check_refused(1, 2);
  trainer.step(batch, 1, 3);
  CHECK_EQ(trainer.steps(), 0);
  trainer.step(batch, 2, 3);
  CHECK_EQ(trainer.steps(), 1);
  check_refused(2, 3);
}

TEST_CASE("no cut and no changed byte of a checkpoint's header gets past a restore unseen") {
  const GraphBuilder g = graph_of(regression);
  Trainer trainer(g, g.value("loss"));
  step(trainer, "float32[4,3] float32[4,2]");
  const std::string early = checkpoint_of(trainer);
  step(trainer, "float32[4,3] float32[4,2]");
  const std::string late = checkpoint_of(trainer);
  for (size_t length = 0; length < early.size(); ++length)
    check_mentions(restore(trainer, early.substr(0, length)), "badCheckpoint");
  for (size_t at = 0; at < early.rfind("]}}"); ++at) {
    for (const char other : {'"', '\\', '9', '{', '\xff'}) {
      std::string changed = early;
      if (std::exchange(changed[at], other) != other)
        check_mentions(restore(trainer, changed), "badCheckpoint");
    }
  }
  CHECK(checkpoint_of(trainer) == late);
  CHECK_EQ(restore(trainer, early), "no error");
  CHECK(checkpoint_of(trainer) == early);
}

TEST_CASE("no flipped bit of a checkpoint gets past a restore") {
  const GraphBuilder g = graph_of(regression);
  Trainer trainer(g, g.value("loss"));
  step(trainer, "float32[4,3] float32[4,2]");
  const std::string file = checkpoint_of(trainer);
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    CAPTURE(bit);
    std::string changed = file;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    check_mentions(restore(trainer, changed), "badCheckpoint");
  }
  CHECK(checkpoint_of(trainer) == file);
}

TEST_CASE("a frozen part keeps its fusions, and costs no backward work") {
  const GraphBuilder g = graph_of(
      "input x uint8[1,4,6,6]; constant q int8[4,4,3,3]; constant s 0.01; constant f "
      "float32[4,4,1,1]; "
      "constant w float32[64,2]; d = DequantizeLinear x s; k = DequantizeLinear q s; c = Conv d k; "
      "r = Relu c; "
      "e = Conv r f; h = Relu e; v = Flatten h; p = MatMul v w; loss = SoftmaxCrossEntropyLoss p "
      "[1]");
  const std::string graph =
      Trainer(g, g.value("loss"), {.parameters = {g.value("w")}}).model().describe();
  check_mentions(graph, "IntegerConv(...Conv(...SoftmaxCrossEntropyGrad(");
  for (const char* absent : {"Relu(", "InputGrad", "WeightGrad", "Where("})
    CHECK_EQ(graph.find(absent), graph.npos);
}

TEST_CASE("the backward pass of convolutions stays channels-last") {
  const GraphBuilder g = graph_of(
      "input x float32[2,3,8,8]; constant a float32[4,3,3,3]; constant b float32[4,4,1,1]; "
      "c = Conv x a; r = Relu c; d = Conv r b; e = Add d r; p = MaxPool e kernel_shape=[2,2]; loss "
      "= ReduceSum p");
  size_t transposes = 0;
  for (const std::string& word : split(Trainer(g, g.value("loss")).model().describe(), " ("))
    transposes += word == "Transpose" ? 1 : 0;
  // The input, the loss and its gradient, and each filter's gradient.
  CHECK_LE(transposes, 5);
}

TEST_CASE("a model's parameters are its weights, and not its statistics or settings") {
  const GraphBuilder g = graph_of(
      "input x float32[1,2,2,2]; input given float32[2]; constant given float32[2]; constant bias "
      "float32[2]; "
      "constant mean float32[2]; constant variance [1.0,2]; constant scales [1.0,1,2,2]; constant "
      "half 0.5; "
      "constant last float32[4]; same = Identity variance; n = BatchNormalization x given bias "
      "mean same; "
      "r = Resize n _ scales; h = Mul r half; Add h last");
  CHECK(g.parameters() == std::vector<std::string>{"given", "bias", "last"});
}

}  // namespace
}  // namespace fourlane::test
