#include "api/session_state.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/session_containers.h"
#include "base/fail.h"

namespace fourlane {

void check_position(size_t i, size_t count, const char* what) {
  if (i >= count) fail(ErrorCode::bad_input, "there is no {} {}, only {} of them", what, i, count);
}

const TensorView& Session::State::shown_output(size_t i) const {
  check_position(i, shown_outputs(), "output");
  if (!has_outputs) fail(ErrorCode::bad_input, "there are no outputs before a run succeeds");
  return outputs[i];
}

void Session::State::begin_run() {
  has_outputs = false;
  loops = {program->max_loop_iterations};
  if (is_full_engine() && strings) strings->begin_run();
  states->offer(*executor);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GraphInput& input = program->graph.inputs[i];
    executor->set_input_access(
        i, borrows_inputs ? InputForm::Access::overwrite : InputForm::Access::read);
    if (executor->input_shape(i) || input.default_value || !executor->reads(input.value)) continue;
    std::string names;
    for (const Port& port : program->inputs) {
      if (!port.has_default) names += fill_in(names.empty() ? "{}" : ", {}", {Quoted{port.name}});
    }
    fail(ErrorCode::bad_input, "input {} is missing. The model's inputs are {}",
         Quoted{input.port.name}, names);
  }
}

std::vector<double> Session::State::run(const std::function<double()>* clock, bool resumes) {
  try {
    std::vector<double> times;
    if (resumes) {
      executor->resume();
    } else {
      begin_run();
      if (clock != nullptr) times = executor->run_timed(*clock);
      if (clock == nullptr) executor->run();
    }
    if (!executor->is_paused()) end_run();
    return times;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::limit)
      free_working_memory();
    throw;
  } catch (const std::bad_alloc&) {
    free_working_memory();
    throw;
  }
}

void Session::State::free_working_memory() {
  executor->forget_plans();
  if (is_full_engine()) prepared.clear();
  if (is_full_engine() && strings) strings->made = {};
  // The caller may have views of pinned outputs.
  if (!pins_outputs) executor->take_arena();
}

void Session::State::collect_outputs() {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& output = executor->output(i);
    outputs[i] = {output.type, output.shape, executor->pointer_to(output.address)};
    orders[i] = output.order;
    const bool is_shown = i < shown_outputs();
    // An input can be fed again while the outputs are still read, unless it is lent. Live weights,
    // which follow the inputs, never are: a trainer changes them while it reads the gradients.
    const size_t lent = borrows_inputs ? inputs.size() : 0;
    const bool is_input = output.address.space >= Address::first_input + lent;
    // A constant is not the caller's to write to, and other data takes other paths.
    const bool could_move = pins_outputs && (output.is_known() || executor->depends_on_data());
    if (is_shown ? is_input || could_move || output.order != CacheOrder::plain
                 : is_input && !states->is_in_place(i - shown_outputs(), output)) {
      pin(i, output.bytes());
    }
  }
}

void Session::State::end_run() {
  collect_outputs();
  is_full_engine() && strings ? take_states_with_text() : take_states();
  has_outputs = true;
}

void Session::State::take_states() {
  states->take(*executor, std::span(outputs).subspan(shown_outputs()),
               std::span(orders).subspan(shown_outputs()));
}

// A state outlives the text of its run, so it gets a copy.
void Session::State::take_states_with_text() {
  for (size_t k = 0; k < states->count(); ++k) {
    TensorView& output = outputs[shown_outputs() + k];
    const Value& value = executor->output_value(shown_outputs() + k);
    if (!has_strings(value)) continue;
    Tensor& text = strings->inputs[states->input(k)].next;
    if (value.container == Container::none) {
      text = Tensor(output);
      output = text.view();
    } else {
      pin(shown_outputs() + k, byte_size(output.type, output.shape));
      text = copy_text(value, output_copies[shown_outputs() + k].data());
    }
  }
  take_states();
  for (SessionStrings::Input& input : strings->inputs) {
    if (input.next) input.held = std::move(input.next);
  }
}

void Session::State::pin(size_t i, size_t bytes) {
  Buffer& copy = output_copies[i];
  if (copy.data() == nullptr || bytes > copy.size()) {
    // Doubling bounds what is abandoned.
    Buffer larger(std::max<uint64_t>(bytes, uint64_t{2} * copy.size()));
    std::swap(abandoned.emplace_back(), copy);
    copy = std::move(larger);
  }
  const auto* const from = static_cast<const std::byte*>(outputs[i].data);
  if (std::exchange(orders[i], CacheOrder::plain) != CacheOrder::plain) {
    reorder_cache(outputs[i].shape, size_of(outputs[i].type), from, CacheOrder::plain, copy.data());
  } else if (bytes > 0) {
    std::memmove(copy.data(), from, bytes);
  }
  outputs[i].data = copy.data();
}

}  // namespace fourlane
