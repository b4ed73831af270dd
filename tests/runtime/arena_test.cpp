#include "runtime/executor.h"

#include "runtime/arena.h"

#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

TEST_CASE("the arena reuses the tightest hole, and joins neighbours") {
  ArenaLayout layout;
  const auto wide = layout.allocate(256);
  const auto between = layout.allocate(1);
  const auto narrow = layout.allocate(128);
  const auto last = layout.allocate(64);
  CHECK_EQ(layout.size(), 512);
  layout.release(wide);
  layout.release(narrow);
  CHECK_EQ(layout.allocate(128).offset, narrow.offset);
  layout.release(narrow);
  layout.release(between);
  CHECK_EQ(layout.allocate(448).offset, 0);
  layout.release(last);
  CHECK_EQ(layout.allocate(128).offset, last.offset);
  CHECK_EQ(layout.size(), 576);
}

// How many tensors of the input's size a chain of ten nodes needs room for.
size_t tensors_needed(const std::string& op) {
  std::string model = "input v0 float32[32,32]";
  for (int i = 0; i < 10; ++i) {
    model += "; v" + std::to_string(i + 1) + " = " + op + " v" + std::to_string(i);
  }
  Program program;
  compile_text(model, program);
  LoopBudget loops;
  PreparedNodes prepared;
  Executor executor(program.graph, {*program.kernels, *program.pool, loops, prepared},
                    program.graph.body.outputs);
  const Tensor x = parse_tensor("float32[32,32]");
  executor.set_input(0, x.shape(), x.data());
  executor.run();
  return executor.take_arena().size() / byte_size(x.type(), x.shape());
}

TEST_CASE("a chain needs room only for the tensors that are alive at once") {
  CHECK_EQ(tensors_needed("Transpose"), 2);
  CHECK_EQ(tensors_needed("Sigmoid"), 1);
  CHECK_EQ(tensors_needed("Flatten"), 0);
}

}  // namespace
}  // namespace fourlane::test
