#include "api/session_containers.h"

#include <bit>
#include <cstring>

#include "api/session_state.h"
#include "base/fail.h"
#include "ops/control/flat_sequence.h"

namespace fourlane {
namespace {

DataType type_of_part(const Value& value, size_t i) {
  return is_map(value.container) && i % 2 == 0 ? value.key_type : value.type;
}

ContainerView view_of(const Value& value, const void* flat) {
  const auto* parts = static_cast<const FlatSequence*>(flat);
  if (is_optional(value.container) && parts->length() == 0) return {.has_value = false};
  if (value.container == Container::optional_sequence)
    parts = reinterpret_cast<const FlatSequence*>((*parts)[0].elements());
  ContainerView view;
  view.tensors.resize(parts->length());
  for (size_t i = 0; i < parts->length(); ++i)
    view.tensors[i] = {type_of_part(value, i), (*parts)[i].shape, (*parts)[i].elements()};
  return view;
}

void check_is_container(const Value& value, const char* what, size_t position) {
  if (value.container == Container::none)
    fail(ErrorCode::bad_type, "{} {} is a tensor, and no container", what, position);
}

void check_count(const Port& port, const ContainerView& given) {
  const size_t count = given.tensors.size();
  if (!given.has_value && !is_optional(port.container))
    fail(ErrorCode::bad_type, "input {} is no optional, so it needs a value", Quoted{port.name});
  const bool fits = !given.has_value                            ? count == 0
                    : port.container == Container::optional     ? count == 1
                    : port.container == Container::map          ? count == 2
                    : port.container == Container::map_sequence ? count % 2 == 0
                                                                : true;
  if (!fits) {
    fail(ErrorCode::bad_input, "input {} is {}, which {} tensors do not make up", Quoted{port.name},
         name_of(port.container), count);
  }
}

void check_map(const Port& port, const Shape& keys, const Shape& values) {
  const bool has_rows = port.container == Container::map_sequence && values.rank() == 2;
  if (keys.rank() != 1 || (values.rank() != 1 && !has_rows) || values.back() != keys[0]) {
    fail(ErrorCode::bad_shape, "input {} has keys of shape {}, but values of shape {}",
         Quoted{port.name}, keys, values);
  }
}

void check_tensors(const Port& port, const Value& value, std::span<const TensorView> tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].type != type_of_part(value, i)) {
      fail(ErrorCode::bad_type, "element {} of input {} must be {}, but is {}", i,
           Quoted{port.name}, type_of_part(value, i), tensors[i].type);
    }
    if (is_map(port.container)) {
      if (i % 2 == 1) check_map(port, tensors[i - 1].shape, tensors[i].shape);
      continue;
    }
    try {
      check_shape(port, tensors[i].shape);
    } catch (const Error& error) {
      if (port.container == Container::optional) throw;
      fail(error.code(), "element {} of {}", i, error.what());
    }
  }
}

// Each size of a flat tensor has a plan of its own, so small ones are rounded up.
SequenceRoom room_for(std::span<const TensorView> tensors) {
  constexpr uint64_t most_rounded = 1 << 20;
  SequenceRoom room{.slots = tensors.size()};
  for (const TensorView& tensor : tensors)
    room.part_bytes += SequencePart::footprint(byte_size(tensor.type, tensor.shape));
  if (room.bytes() < most_rounded) room.part_bytes += std::bit_ceil(room.bytes()) - room.bytes();
  return room;
}

Shape flat_shape(DataType type, SequenceRoom room) {
  return {checked_size(static_cast<int64_t>(room.bytes() / size_of(type)))};
}

}  // namespace

Shape empty_container_shape() { return {sizeof(FlatSequence)}; }

void leave_optionals_empty(Graph& graph) {
  for (GraphInput& input : graph.inputs) {
    if (!is_optional(input.port.container)) continue;
    input.default_value = Tensor(input.port.type, empty_container_shape());
    std::memset(input.default_value.data(), 0, input.default_value.buffer()->size());
  }
}

Tensor copy_text(const Value& value, std::byte* flat) {
  const ContainerView view = view_of(value, flat);
  const auto for_each_string = [&](auto visit) {
    for (const TensorView& part : view.tensors) {
      auto* const strings = static_cast<StringRef*>(const_cast<void*>(part.data));
      for (size_t i = 0; part.type == DataType::string && i < part.shape.elements(); ++i)
        visit(strings[i]);
    }
  };
  size_t count = 0;
  for_each_string([&](StringRef /*string*/) { ++count; });
  const Tensor gathered(DataType::string, {count});
  StringRef* next = gathered.elements<StringRef>().data();
  for_each_string([&](StringRef string) { *next++ = string; });
  const Tensor copies(gathered.view());
  next = copies.elements<StringRef>().data();
  for_each_string([&](StringRef& string) { string = *next++; });
  return copies;
}

std::vector<void*> Session::set_container(size_t i, const ContainerView& given) {
  check_position(i, state_->inputs.size(), "input");
  const Graph& graph = state_->program->graph;
  const Port& port = graph.inputs[i].port;
  const Value& value = graph.values[graph.inputs[i].value];
  // As with a tensor, what is refused leaves a state as it was, and any other input unfed.
  state_->executor->clear_input(i);
  check_is_container(value, "input", i);
  check_count(port, given);
  check_tensors(port, value, given.tensors);

  const SequenceRoom room = room_for(given.tensors);
  const Shape inner_shape = flat_shape(port.type, room);
  const size_t inner_bytes = byte_size(port.type, inner_shape);
  const bool is_nested = port.container == Container::optional_sequence && given.has_value;
  const SequenceRoom outer =
      is_nested ? SequenceRoom{1, SequencePart::footprint(inner_bytes)} : room;
  const Shape shape = flat_shape(port.type, outer);
  // The memory is new, since `given` may be a view of the old.
  Buffer flat(outer.bytes());
  auto* parts = new (flat.data()) FlatSequence(outer);
  if (is_nested) parts = new (parts->append(inner_shape, inner_bytes)) FlatSequence(room);

  std::vector<void*> places(given.tensors.size());
  for (size_t k = 0; k < places.size(); ++k) {
    const TensorView& tensor = given.tensors[k];
    const size_t bytes = byte_size(tensor.type, tensor.shape);
    places[k] = parts->append(tensor.shape, bytes);
    if (tensor.data != nullptr) {
      std::memcpy(places[k], tensor.data, bytes);
    } else if (tensor.type == DataType::string) {
      std::memset(places[k], 0, bytes);
    }
  }
  if (has_strings(value)) state_->strings->inputs[i].held = copy_text(value, flat.data());
  state_->inputs[i] = std::move(flat);
  state_->states->set(i, shape);
  state_->executor->set_input(i, shape, state_->inputs[i].data());
  return places;
}

ContainerView Session::output_container(size_t i) const {
  const TensorView flat = state_->shown_output(i);
  const Value& value = state_->executor->output_value(i);
  check_is_container(value, "output", i);
  return view_of(value, flat.data);
}

ContainerView Session::state_container(size_t input) {
  check_position(input, state_->inputs.size(), "input");
  const Graph& graph = state_->program->graph;
  const Value& value = graph.values[graph.inputs[input].value];
  check_is_container(value, "input", input);
  return view_of(value, state_->states->view(input).data);
}

}  // namespace fourlane
