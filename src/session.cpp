#include <cstring>

#include "base/fail.h"
#include "graph/printer.h"
#include "program.h"
#include "runtime/executor.h"

namespace fourlane {
namespace {

// Free sizes of one name need not agree: exporters reuse names, and broadcasting may be meant.
void check_shape(const Port& port, const Shape& shape) {
  if (!port.shape) return;
  bool fits = port.shape->size() == shape.rank();
  for (size_t axis = 0; fits && axis < shape.rank(); ++axis) {
    const auto& size = (*port.shape)[axis].size;
    fits = !size || static_cast<uint64_t>(*size) == shape[axis];
  }
  if (!fits) {
    fail(ErrorCode::bad_shape, "input {} must have shape [{}], but has {}", Quoted{port.name},
         describe(*port.shape), shape);
  }
}

void check_position(size_t i, size_t count, const char* what) {
  if (i >= count) fail(ErrorCode::bad_input, "there is no {} {}, only {} of them", what, i, count);
}

}  // namespace

struct Session::State {
  std::shared_ptr<const Program> program;
  std::unique_ptr<Executor> executor;
  std::vector<Buffer> inputs;
  std::vector<TensorView> outputs;
  bool has_outputs = false;

  bool pins_outputs = false;
  std::vector<Buffer> output_copies;
  // Memory that a caller may still have a view of.
  std::vector<Buffer> abandoned;

  void check_fed() const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const GraphInput& input = program->graph.inputs[i];
      if (executor->has_input(i) || input.port.has_default || !executor->reads(input.value))
        continue;
      std::string names;
      for (const Port& port : program->inputs) {
        if (!port.has_default) names += fill_in(names.empty() ? "{}" : ", {}", {Quoted{port.name}});
      }
      fail(ErrorCode::bad_input, "input {} is missing. The model's inputs are {}",
           Quoted{input.port.name}, names);
    }
  }

  void collect_outputs() {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Operand& output = executor->output(i);
      outputs[i] = {output.type, output.shape, executor->pointer_to(output.address)};
      // An input can be fed again while the outputs are still read.
      const bool is_input = output.address.space >= Address::first_input;
      // A constant is not the caller's to write to, and other data takes other paths.
      if (is_input || (pins_outputs && (output.is_known() || executor->depends_on_data()))) {
        pin(i, output.bytes());
      }
    }
    has_outputs = true;
  }

  void pin(size_t i, size_t bytes) {
    Buffer& copy = output_copies[i];
    if (copy.data() == nullptr || bytes > copy.size()) {
      // Doubling bounds what is abandoned.
      Buffer larger(std::max<uint64_t>(bytes, uint64_t{2} * copy.size()));
      abandoned.push_back(std::exchange(copy, std::move(larger)));
    }
    if (bytes > 0) std::memcpy(copy.data(), outputs[i].data, bytes);
    outputs[i].data = copy.data();
  }
};

Session::Session(const Model& model, std::span<const size_t> outputs)
    : state_(std::make_unique<State>()) {
  const Program& program = *model.program_;
  ValueIds ids = outputs.empty() ? program.graph.body.outputs : ValueIds();
  for (const size_t i : outputs) {
    check_position(i, program.graph.outputs.size(), "output");
    ids.push_back(program.graph.body.outputs[i]);
  }
  state_->program = model.program_;
  state_->executor =
      std::make_unique<Executor>(program.graph, Machine{*program.kernels, *program.pool}, ids);
  state_->inputs.resize(program.inputs.size());
  state_->outputs.resize(ids.size());
  state_->output_copies.resize(ids.size());
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void* Session::input(size_t i, const Shape& shape) {
  clear_input(i);
  const Port& port = state_->program->inputs[i];
  check_shape(port, shape);
  Buffer& buffer = state_->inputs[i];
  buffer.reserve(byte_size(port.type, shape));
  state_->executor->set_input(i, shape, buffer.data());
  return buffer.data();
}

void Session::set_input(size_t i, const TensorView& tensor) {
  check_position(i, state_->inputs.size(), "input");
  const Port& port = state_->program->inputs[i];
  if (tensor.type != port.type) {
    fail(ErrorCode::bad_type, "input {} must be {}, but is {}", Quoted{port.name}, port.type,
         tensor.type);
  }
  void* const to = input(i, tensor.shape);
  const size_t bytes = byte_size(tensor.type, tensor.shape);
  if (bytes > 0) std::memmove(to, tensor.data, bytes);
}

void Session::clear_input(size_t i) {
  check_position(i, state_->inputs.size(), "input");
  state_->executor->clear_input(i);
}

void Session::run() {
  state_->has_outputs = false;
  state_->check_fed();
  state_->executor->run();
  state_->collect_outputs();
}

Profile Session::profile(const std::function<double()>& clock) {
  state_->has_outputs = false;
  state_->check_fed();
  const std::vector<double> times = state_->executor->run_timed(clock);
  state_->collect_outputs();

  const Plan& plan = state_->executor->plan();
  Profile profile{{}, constant_bytes(state_->program->graph), plan.arena_bytes};
  for (const Buffer& input : state_->inputs) profile.activation_bytes += input.size();
  size_t step = 0;
  for (const NodeRecord& record : plan.records) {
    Profile::Step& entry = profile.steps.emplace_back();
    entry.name = record.node->origin.name;
    entry.op_type = record.node->origin.op_type;
    entry.kernel = short_name(*record.node->op);
    entry.shape = record.result;
    while (step < record.end) entry.milliseconds += times[step++];
  }
  return profile;
}

TensorView Session::output(size_t i) const {
  check_position(i, output_count(), "output");
  if (!state_->has_outputs)
    fail(ErrorCode::bad_input, "there are no outputs before a run succeeds");
  return state_->outputs[i];
}

size_t Session::output_count() const { return state_->outputs.size(); }

bool Session::pin_outputs() {
  state_->pins_outputs = true;
  state_->has_outputs = false;
  state_->check_fed();
  if (state_->executor->plan_ahead()) state_->collect_outputs();
  return state_->has_outputs;
}

size_t Session::retire() {
  state_->abandoned.push_back(state_->executor->take_arena());
  state_->executor.reset();
  state_->program.reset();
  size_t bytes = 0;
  for (const auto* buffers : {&state_->inputs, &state_->output_copies, &state_->abandoned}) {
    for (const Buffer& buffer : *buffers) bytes += buffer.size();
  }
  return bytes;
}

}  // namespace fourlane
