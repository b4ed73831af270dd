#include "api/state_inputs.h"

#include <algorithm>
#include <cstring>

#include "api/session_containers.h"
#include "base/fail.h"

namespace fourlane {
namespace {

bool reads(const ValueIds& inputs, ValueId id) {
  return std::find(inputs.begin(), inputs.end(), id) != inputs.end();
}

bool widens(const Node& node) {
  return node.is("Cast") &&
         node.attributes.integer("to") == static_cast<int64_t>(DataType::float32);
}

// Whether the elements of `input` are read only by casts to float32, which pass a float32 on.
bool is_only_widened(const Subgraph& subgraph, ValueId input) {
  for (const Node& node : subgraph.nodes) {
    if (reads(node.inputs, input) && !widens(node) && !node.op->has(Trait::reads_only_shape))
      return false;
    for (const Subgraph& inner : node.subgraphs) {
      if (!is_only_widened(inner, input)) return false;
    }
  }
  return !reads(subgraph.outputs, input);
}

// What a session keeps from one run to the next: see StateInputs::State::result.
ValueId kept_value(const Program& program, const Carry& pair) {
  const Graph& graph = program.graph;
  const ValueId output = graph.body.outputs[pair.output];
  if (!is_half(graph.values[output].type) || program.precision == Precision::exact ||
      !is_only_widened(graph.body, graph.inputs[pair.input].value))
    return output;
  for (const Node& node : graph.body.nodes) {
    if (node.output() == output && node.is("Cast") &&
        graph.values[node.inputs[0]].type == DataType::float32)
      return node.inputs[0];
  }
  return output;
}

// Whether a node joins something to `state` along `axis`, so that it grows from run to run.
// `widened` is its cast to float32, once that has been met.
bool appends(const Subgraph& subgraph, ValueId state, size_t axis, size_t rank,
             ValueId widened = no_value) {
  for (const Node& node : subgraph.nodes) {
    if (widens(node) && node.inputs[0] == state) widened = node.output();
    const int64_t along = node.attributes.integer("axis");
    if (node.op->has(Trait::concatenates) &&
        (reads(node.inputs, state) || reads(node.inputs, widened)) &&
        static_cast<size_t>(along < 0 ? along + static_cast<int64_t>(rank) : along) == axis)
      return true;
    for (const Subgraph& inner : node.subgraphs) {
      if (appends(inner, state, axis, rank, widened)) return true;
    }
  }
  return false;
}

}  // namespace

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

StateInputs::StateInputs(const Program& program, std::span<const Carry> pairs,
                         std::vector<Buffer>& buffers)
    : program_(program), buffers_(buffers) {
  for (const Carry& pair : pairs) {
    const Port& from = program.graph.outputs[pair.output];
    const Port& to = program.inputs[pair.input];
    constexpr const char* mismatch = "output {} is {}, so it cannot feed input {}, which is {}";
    if (is_full_engine() && from.container != to.container) {
      fail(ErrorCode::bad_type, mismatch, Quoted{from.name}, name_of(from.container),
           Quoted{to.name}, name_of(to.container));
    }
    if (is_full_engine() && from.key_type != to.key_type) {
      fail(ErrorCode::bad_type, "output {} cannot feed input {}, which has other keys",
           Quoted{from.name}, Quoted{to.name});
    }
    if (from.type != to.type)
      fail(ErrorCode::bad_type, mismatch, Quoted{from.name}, from.type, Quoted{to.name}, to.type);
    if (is_state(pair.input))
      fail(ErrorCode::bad_input, "two outputs cannot both feed input {}", Quoted{to.name});
    states_.push_back({pair.input, pair.output, kept_value(program, pair), to.type});
  }
}

bool StateInputs::is_state(size_t input) const {
  return std::ranges::any_of(states_, [&](const State& state) { return state.input == input; });
}

void StateInputs::set(size_t i, const std::optional<Shape>& shape) {
  for (State& state : states_) {
    if (state.input == i) state = {i, state.output, state.result, program_.inputs[i].type, shape};
  }
}

void StateInputs::set_on_device(size_t i) {
  for (State& state : states_) state.on_device = state.on_device || state.input == i;
}

size_t StateInputs::bytes_on_device(size_t input) const {
  for (const State& state : states_) {
    if (state.input == input && state.on_device && state.shape)
      return byte_size(state.type, *state.shape);
  }
  return 0;
}

// The shape of the zeros that a state starts as. A free size is taken from another input that has
// its name. But an axis that grows starts empty, since it often shares its name with the new
// tokens.
Shape StateInputs::first_shape(size_t input, const Executor& executor) const {
  const Port& port = program_.inputs[input];
  if (is_full_engine() && port.container != Container::none) {
    if (port.container != Container::map) return empty_container_shape();
    fail(ErrorCode::bad_input, "input {} must be fed in the first run", Quoted{port.name});
  }
  const auto size_of_axis = [&](size_t axis) -> std::optional<size_t> {
    const std::vector<Dimension>& axes = *port.shape;
    if (axes[axis].size) return checked_size(*axes[axis].size);
    const bool is_cache_length = axes.size() == 4 && axis == 2 && axes[3].size;
    if (is_cache_length ||
        appends(program_.graph.body, program_.graph.inputs[input].value, axis, axes.size()))
      return 0;
    for (size_t i = 0; !axes[axis].name.empty() && i < program_.inputs.size(); ++i) {
      const auto& declared = program_.inputs[i].shape;
      for (size_t k = 0; executor.input_shape(i) && declared && k < declared->size(); ++k) {
        if ((*declared)[k].name == axes[axis].name) return (*executor.input_shape(i))[k];
      }
    }
    return std::nullopt;
  };
  Shape shape;
  while (port.shape && shape.rank() < port.shape->size()) {
    const std::optional<size_t> size = size_of_axis(shape.rank());
    if (!size) break;
    shape.push_back(*size);
  }
  if (!port.shape || shape.rank() < port.shape->size()) {
    fail(ErrorCode::bad_input,
         "input {} must be fed in the first run, since the model does not tell its shape",
         Quoted{port.name});
  }
  return shape;
}

void StateInputs::offer(Executor& executor) {
  // The zeros that were offered to a run that failed may be for another batch size.
  for (const State& state : states_) executor.clear_input(state.input);
  for (const State& state : states_) {
    if (state.shape)
      executor.set_state_input(state.input, state.type, *state.shape, buffers_[state.input],
                               state.order);
    if (state.on_device) executor.set_input_on_device(state.input);
  }
  for (const State& state : states_) {
    const Port& port = program_.inputs[state.input];
    if (state.shape || port.has_default) continue;
    const Shape shape = first_shape(state.input, executor);
    Buffer& buffer = buffers_[state.input];
    const DataType type = program_.graph.values[state.result].type;
    const size_t bytes = byte_size(type, shape);
    buffer.grow(bytes);
    std::memset(buffer.data(), 0, bytes);
    executor.set_state_input(state.input, type, shape, buffer, CacheOrder::plain);
  }
}

bool StateInputs::is_in_place(size_t k, const Operand& output) const {
  return output.address.space == Address::first_input + states_[k].input &&
         output.address.offset == 0;
}

void StateInputs::take(Executor& executor, std::span<const TensorView> outputs,
                       std::span<const CacheOrder> orders) {
  for (size_t k = 0; k < states_.size(); ++k) {
    try {
      const Port& port = program_.inputs[states_[k].input];
      if (!is_full_engine() || port.container == Container::none)
        check_shape(port, outputs[k].shape);
    } catch (const Error& error) {
      fail(error.code(), "output {} cannot feed the next run: {}",
           Quoted{program_.graph.outputs[states_[k].output].name}, error.what());
    }
    buffers_[states_[k].input].grow(byte_size(outputs[k].type, outputs[k].shape));
  }
  const size_t first_output = executor.plan().outputs.size() - states_.size();
  for (size_t k = 0; k < states_.size(); ++k) {
    std::byte* const to = buffers_[states_[k].input].data();
    const size_t bytes = byte_size(outputs[k].type, outputs[k].shape);
    const Binding from = executor.device_output(first_output + k);
    states_[k].on_device = from.buffer != nullptr;
    if (states_[k].on_device && program_.attached) {
      DeviceBuffer& slot = executor.input_buffer(states_[k].input, bytes, /*is_state=*/true);
      if (from.buffer != &slot) program_.attached->device.copy(from, slot, bytes);
    } else if (outputs[k].data != to && bytes > 0) {
      std::memcpy(to, outputs[k].data, bytes);
    }
    states_[k].type = outputs[k].type;
    states_[k].shape = outputs[k].shape;
    states_[k].order = orders[k];
  }
}

TensorView StateInputs::view(size_t input) {
  const Port& port = program_.inputs[input];
  const auto state = std::find_if(states_.begin(), states_.end(),
                                  [&](const State& each) { return each.input == input; });
  if (state == states_.end())
    fail(ErrorCode::bad_input, "no output feeds input {}", Quoted{port.name});
  if (!state->shape)
    fail(ErrorCode::bad_input, "input {} has no state before a run succeeds", Quoted{port.name});
  const Shape& shape = *state->shape;
  const std::byte* data = buffers_[input].data();
  if (state->order == CacheOrder::plain && state->type == port.type)
    return {port.type, shape, data};
  shown_.reserve(byte_size(state->type, shape));
  if (state->order != CacheOrder::plain) {
    reorder_cache(shape, size_of(state->type), data, CacheOrder::plain, shown_.data());
    data = shown_.data();
  }
  if (state->type != port.type) {
    program_.kernels->narrow(half_format(port.type), reinterpret_cast<const float*>(data),
                             reinterpret_cast<uint16_t*>(shown_.data()), shape.elements());
  }
  return {port.type, shape, shown_.data()};
}

}  // namespace fourlane
