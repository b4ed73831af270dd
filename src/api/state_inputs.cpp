#include "api/state_inputs.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"

namespace fourlane {
namespace {

// Whether a node joins something to `state` along `axis`, so that it grows from run to run.
bool appends(const Subgraph& subgraph, ValueId state, size_t axis, size_t rank) {
  for (const Node& node : subgraph.nodes) {
    const int64_t along = node.attributes.integer("axis");
    if (node.op->has(Trait::concatenates) &&
        std::count(node.inputs.begin(), node.inputs.end(), state) != 0 &&
        static_cast<size_t>(along < 0 ? along + static_cast<int64_t>(rank) : along) == axis)
      return true;
    for (const Subgraph& inner : node.subgraphs) {
      if (appends(inner, state, axis, rank)) return true;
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
    if (from.type != to.type) {
      fail(ErrorCode::bad_type, "output {} is {}, so it cannot feed input {}, which is {}",
           Quoted{from.name}, from.type, Quoted{to.name}, to.type);
    }
    if (std::any_of(states_.begin(), states_.end(),
                    [&](const State& other) { return other.input == pair.input; }))
      fail(ErrorCode::bad_input, "two outputs cannot both feed input {}", Quoted{to.name});
    states_.push_back({pair.input, pair.output});
  }
}

void StateInputs::set(size_t i, const std::optional<Shape>& shape) {
  for (State& state : states_) {
    if (state.input == i) state = {i, state.output, shape};
  }
}

// The shape of the zeros that a state starts as. A free size is taken from another input that has
// its name. But an axis that grows starts empty, since it often shares its name with the new
// tokens.
Shape StateInputs::first_shape(size_t input, const Executor& executor) const {
  const Port& port = program_.inputs[input];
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
      executor.set_state_input(state.input, *state.shape, buffers_[state.input], state.order);
  }
  for (const State& state : states_) {
    const Port& port = program_.inputs[state.input];
    if (state.shape || port.has_default) continue;
    const Shape shape = first_shape(state.input, executor);
    Buffer& buffer = buffers_[state.input];
    const size_t bytes = byte_size(port.type, shape);
    buffer.grow(bytes);
    std::memset(buffer.data(), 0, bytes);
    executor.set_state_input(state.input, shape, buffer, CacheOrder::plain);
  }
}

bool StateInputs::is_in_place(size_t k, const Operand& output) const {
  return output.address.space == Address::first_input + states_[k].input &&
         output.address.offset == 0;
}

void StateInputs::take(std::span<const TensorView> outputs, std::span<const CacheOrder> orders) {
  for (size_t k = 0; k < states_.size(); ++k) {
    try {
      check_shape(program_.inputs[states_[k].input], outputs[k].shape);
    } catch (const Error& error) {
      fail(error.code(), "output {} cannot feed the next run: {}",
           Quoted{program_.graph.outputs[states_[k].output].name}, error.what());
    }
    buffers_[states_[k].input].grow(byte_size(outputs[k].type, outputs[k].shape));
  }
  for (size_t k = 0; k < states_.size(); ++k) {
    std::byte* const to = buffers_[states_[k].input].data();
    const size_t bytes = byte_size(outputs[k].type, outputs[k].shape);
    if (outputs[k].data != to && bytes > 0) std::memcpy(to, outputs[k].data, bytes);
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
  const std::byte* const data = buffers_[input].data();
  if (state->order == CacheOrder::plain) return {port.type, *state->shape, data};
  reordered_.reserve(byte_size(port.type, *state->shape));
  reorder_cache(*state->shape, size_of(port.type), data, CacheOrder::plain, reordered_.data());
  return {port.type, *state->shape, reordered_.data()};
}

}  // namespace fourlane
