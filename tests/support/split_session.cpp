#include "tests/support/split_session.h"

#include "base/bytes_in_memory.h"

namespace fourlane::test {

SplitSession::SplitSession(std::string_view onnx, TestDevice& device, const ModelOptions& options)
    : device_(device) {
  BytesInMemory source(std::as_bytes(std::span(onnx)));
  import_program(source, options, program_);
  program_.attached.emplace(device);
  compile(program_, options);
  const Machine machine{*program_.kernels, *program_.pool, loops_,
                        prepared_,         nullptr,        &*program_.attached};
  executor_ = std::make_unique<Executor>(program_.graph, machine, program_.graph.body.outputs);
}

void SplitSession::feed(std::vector<Tensor> feeds) {
  feeds_ = std::move(feeds);
  for (size_t i = 0; i < feeds_.size(); ++i)
    executor_->set_input(i, feeds_[i].shape(), feeds_[i].data());
}

size_t SplitSession::run() {
  loops_ = {program_.max_loop_iterations};
  size_t pauses = 0;
  for (executor_->run(); executor_->is_paused(); executor_->resume()) {
    device_.finish();
    ++pauses;
  }
  return pauses;
}

TensorView SplitSession::output(size_t i) const {
  const Operand& output = executor_->output(i);
  return {output.type, output.shape, executor_->pointer_to(output.address)};
}

}  // namespace fourlane::test
