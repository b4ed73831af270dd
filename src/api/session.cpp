#include <algorithm>
#include <cstring>

#include "api/session_state.h"
#include "base/fail.h"
#include "graph/printer.h"

namespace fourlane {
namespace {

void check_is_tensor(Container container, const char* what, size_t position) {
  if (is_full_engine() && container != Container::none)
    fail(ErrorCode::bad_type, "{} {} is {}, and no tensor", what, position, name_of(container));
}

bool draws_numbers(const Subgraph& subgraph) {
  return std::ranges::any_of(subgraph.nodes, [](const Node& node) {
    return node.op->has(Trait::random) || std::ranges::any_of(node.subgraphs, draws_numbers);
  });
}

// The constants of a model that is made from a builder may share their memory.
uint64_t bytes_counted_again(const Graph& graph) {
  uint64_t bytes = 0;
  std::vector<const void*> seen;
  for (const Value& value : graph.values) {
    const Buffer* const buffer = value.constant.buffer().get();
    if (buffer == nullptr || value.constant.buffer().use_count() == 1) continue;
    if (std::ranges::count(seen, buffer) > 0) bytes += buffer->size();
    seen.push_back(buffer);
  }
  return bytes;
}

}  // namespace

Session::Session(const Model& model, std::span<const size_t> outputs, std::span<const Carry> states)
    : state_(std::make_unique<State>()) {
  const Program& program = *model.program_;
  ValueIds ids;
  for (size_t i = 0; outputs.empty() && i < program.graph.outputs.size(); ++i) {
    if (std::none_of(states.begin(), states.end(),
                     [&](const Carry& pair) { return pair.output == i; }))
      ids.push_back(program.graph.body.outputs[i]);
  }
  for (const size_t i : outputs) {
    check_position(i, program.graph.outputs.size(), "output");
    ids.push_back(program.graph.body.outputs[i]);
  }
  for (const Carry& pair : states) {
    check_position(pair.output, program.graph.outputs.size(), "output");
    check_position(pair.input, program.inputs.size(), "input");
  }
  state_->states = std::make_unique<StateInputs>(program, states, state_->inputs);
  for (size_t k = 0; k < states.size(); ++k) ids.push_back(state_->states->result(k));
  state_->program = model.program_;
  state_->has_all_outputs = ids == program.graph.body.outputs;
  AttachedDevice* const attached = program.attached ? &*program.attached : nullptr;
  Machine machine{*program.kernels, *program.pool, state_->loops,
                  state_->prepared, nullptr,       attached};
  if (is_full_engine() && has_strings(program.graph)) {
    state_->strings = std::make_shared<SessionStrings>(program.inputs.size());
    machine.text_memory = &state_->strings->made;
  }
  state_->executor = std::make_unique<Executor>(program.graph, machine, ids);
  for (size_t k = 0; attached != nullptr && k < states.size(); ++k)
    state_->executor->leave_on_device(ids.size() - states.size() + k, states[k].input);
  for (size_t i = program.inputs.size(); i < program.graph.inputs.size(); ++i) {
    const Tensor& weights = program.graph.inputs[i].default_value;
    state_->executor->set_input(i, weights.shape(), weights.data());
  }
  state_->inputs.resize(program.inputs.size());
  state_->outputs.resize(ids.size());
  state_->orders.resize(ids.size());
  state_->output_copies.resize(ids.size());
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void* Session::input(size_t i, const Shape& shape) {
  check_position(i, state_->inputs.size(), "input");
  const Port& port = state_->program->inputs[i];
  // A shape that is refused leaves a state as it was, and any other input unfed.
  state_->executor->clear_input(i);
  check_is_tensor(port.container, "input", i);
  check_shape(port, shape);
  const size_t bytes = byte_size(port.type, shape);
  Buffer& buffer = state_->inputs[i];
  // Plans count on the room of a state input, so it must keep that even if this fails.
  buffer.reserve(bytes, state_->states->is_state(i));
  state_->states->set(i, shape);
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
  const Tensor text = tensor.type == DataType::string ? Tensor(tensor) : Tensor();
  void* const to = input(i, tensor.shape);
  const size_t bytes = byte_size(tensor.type, tensor.shape);
  if (bytes > 0) std::memmove(to, text ? text.data() : tensor.data, bytes);
  if (text) state_->strings->inputs[i].held = text;
}

void Session::clear_input(size_t i) {
  check_position(i, state_->inputs.size(), "input");
  state_->executor->clear_input(i);
  state_->states->set(i, std::nullopt);
}

void Session::run() { state_->run(nullptr); }

void Session::run_as_step(const Model& model, uint64_t steps_before) {
  if (state_->program != model.program_ || state_->states->count() > 0 || !state_->has_all_outputs)
    fail(ErrorCode::bad_input,
         "a step needs a session of the trainer's model, with all its outputs");
  state_->executor->set_runs_done(steps_before);
  run();
}

Profile Session::profile(const std::function<double()>& clock) {
  const std::vector<double> times = state_->run(&clock);
  const Plan& plan = state_->executor->plan();
  const Graph& graph = state_->program->graph;
  Profile profile{{}, constant_bytes(graph), plan.arena_bytes};
  if (is_full_engine()) profile.weight_bytes -= bytes_counted_again(graph);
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
  const TensorView tensor = state_->shown_output(i);
  check_is_tensor(state_->executor->output_value(i).container, "output", i);
  return tensor;
}

size_t Session::output_count() const { return state_->shown_outputs(); }

TensorView Session::state(size_t input) {
  check_position(input, state_->inputs.size(), "input");
  check_is_tensor(state_->program->inputs[input].container, "input", input);
  return state_->states->view(input);
}

bool Session::shrink() {
  State& state = *state_;
  state.has_outputs = false;
  state.pins_outputs = false;
  state.free_working_memory();
  for (size_t i = 0; i < state.inputs.size(); ++i) {
    if (state.states->is_state(i)) continue;
    state.executor->clear_input(i);
    state.inputs[i] = {};
    if (is_full_engine() && state.strings) state.strings->inputs[i] = {};
  }
  for (Buffer& copy : state.output_copies) copy = {};
  state.abandoned.clear();
  return state.states->count() > 0 || draws_numbers(state.program->graph.body);
}

void Session::release_outputs() {
  if (state_->pins_outputs) return;
  state_->has_outputs = false;
  state_->executor->rest();
}

bool Session::pin_outputs() {
  state_->pins_outputs = true;
  state_->borrows_inputs = false;
  state_->begin_run();
  if (!state_->executor->plan_ahead()) return false;
  state_->collect_outputs();
  return state_->has_outputs = true;
}

size_t Session::retire() {
  state_->retired_arena = state_->executor->take_arena();
  state_->executor.reset();
  state_->program.reset();
  size_t bytes = state_->retired_arena.size();
  for (const auto* buffers : {&state_->inputs, &state_->output_copies, &state_->abandoned}) {
    for (const Buffer& buffer : *buffers) bytes += buffer.size();
  }
  return bytes;
}

}  // namespace fourlane
