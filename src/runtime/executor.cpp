#include "runtime/executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/loop.h"

namespace fourlane {
namespace {

// These leave the planner, when it asks for a value that cannot be had.
struct NeedsData {};
struct Paused {};

}  // namespace

Executor::Executor(const Graph& graph, const Machine& machine, const ValueIds& outputs)
    : graph_(graph),
      machine_(machine),
      inputs_(graph.inputs),
      own_schedule_(make_schedule(graph, outputs, is_read_)),
      schedule_(own_schedule_),
      operand_table_(own_operand_table_),
      input_forms_(inputs_.size()),
      growing_buffers_(inputs_.size()),
      spaces_(Address::first_input + inputs_.size()) {}

Executor::Executor(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
                   const Schedule& schedule, std::vector<Operand>& operand_table)
    : graph_(graph),
      machine_(machine),
      inputs_(inputs),
      schedule_(schedule),
      operand_table_(operand_table),
      input_forms_(inputs.size()),
      growing_buffers_(inputs.size()),
      spaces_(Address::first_input + inputs.size()) {}

Executor::~Executor() = default;

void Executor::set_input(size_t i, const Shape& shape, const void* data) {
  input_forms_[i] = {shape};
  move_input(i, data);
}

void Executor::clear_input(size_t i) { input_forms_[i] = {}; }

void Executor::set_state_input(size_t i, DataType type, const Shape& shape, Buffer& buffer,
                               CacheOrder order) {
  growing_buffers_[i] = &buffer;
  set_input(i, shape, buffer.data());
  input_forms_[i] = {shape, true, order, type};
}

void Executor::set_carried_input(size_t i, const Shape& shape, const void* data, Buffer& buffer) {
  growing_buffers_[i] = &buffer;
  set_input(i, shape, data);
  input_forms_[i].access = InputForm::Access::extend;
}

void Executor::grow_input(size_t i, size_t bytes) {
  Buffer& buffer = *growing_buffers_[i];
  const std::byte* const old = pointer_to({static_cast<uint32_t>(Address::first_input + i), 0});
  const std::optional<Shape>& shape = input_forms_[i].shape;
  const size_t bytes_elsewhere =
      old != buffer.data() && shape ? byte_size(inputs_[i].port.type, *shape) : 0;
  buffer.grow(std::max(bytes, bytes_elsewhere));
  if (bytes_elsewhere > 0) std::memcpy(buffer.data(), old, bytes_elsewhere);
  move_input(i, buffer.data());
}

DeviceBuffer& Executor::input_buffer(size_t i, size_t bytes, bool is_state) {
  return device_slots().buffer_of(machine_.attached->device, {i, bytes, is_state});
}

void Executor::leave_on_device(size_t output, std::optional<size_t> state) {
  staying_outputs_.resize(schedule_.outputs.size());
  staying_outputs_[output] =
      state ? static_cast<uint32_t>(Address::first_input + *state) : uint32_t{Address::arena};
}

// Only a state may stay time-major, or in an input's slot, and then only at the start of its own.
bool Executor::may_stay_on_device(size_t i, const Operand& output) const {
  const uint32_t space = staying_outputs_.empty() ? 0 : staying_outputs_[i];
  if (output.address.space != Address::arena)
    return output.address.space == space && output.address.offset == 0;
  return space >= Address::first_input ||
         (space == Address::arena && output.order == CacheOrder::plain);
}

Binding Executor::device_output(size_t i) {
  if (machine_.attached == nullptr || plan().device_outputs[i].slot.bytes == 0) return {};
  const Dispatch::Source& source = plan().device_outputs[i];
  return {&device_slots().buffer_of(machine_.attached->device, source.slot), source.byte_offset};
}

void Executor::forget_plans() {
  is_paused_ = false;
  unfinished_plan_.reset();
  plans_.clear();
  transfers_.cancel_readbacks();
  // The slots of the inputs may hold states.
  device_slots().free_from(inputs_.size());
  loops_.clear();
  own_operand_table_ = std::vector<Operand>();
}

void Executor::rest() {
  arena_ = {};
  own_operand_table_ = std::vector<Operand>();
  plans_.thin_out();
  for (const std::unique_ptr<LoopRunner>& loop : loops_) {
    if (loop) loop->rest();
  }
}

bool Executor::plan_ahead() {
  begin(false);
  try {
    if (needs_plan_) plan_anew();
  } catch (const NeedsData&) {
    return false;
  }
  // This only makes room.
  return !depends_on_data() && run_until(plan(), {}, plan().arena_bytes);
}

void Executor::resume() {
  // A run that throws is over.
  if (std::exchange(is_paused_, false))
    is_paused_ = !transfers_.finish_readbacks(context()) || !advance();
}

std::vector<double> Executor::run_timed(const std::function<double()>& clock) {
  times_.clear();
  clock_ = &clock;
  try {
    run();
  } catch (...) {
    clock_ = nullptr;
    throw;
  }
  clock_ = nullptr;
  return std::move(times_);
}

// Planning cannot be suspended. After a pause it starts over, and comes to the same steps.
bool Executor::plan_anew() {
  auto plan = plans_.make_room();
  plan->inputs = input_forms_;
  try {
    make_plan(graph_, machine_, inputs_, schedule_, *this, *plan);
  } catch (const Paused&) {
    guards_passed_ = plan->guards.size();
    unfinished_plan_ = std::move(plan);
    return false;
  }
  guards_passed_ = plan->guards.size();
  needs_plan_ = false;
  unfinished_plan_.reset();
  plans_.add(std::move(plan));
  return true;
}

const std::byte* Executor::observe(const Plan& plan, Address address) {
  if (!may_run_) throw NeedsData();
  // The run is already past these, and their memory may have been reused.
  if (const size_t guard = plan.guards.size(); guard < guards_passed_) {
    const Plan& followed = unfinished_plan_ ? *unfinished_plan_ : plans_.current();
    return followed.guards[guard].expected.data();
  }
  if (!run_until(plan, plan.end(), plan.arena_bytes)) throw Paused();
  return pointer_to(address);
}

LoopRunner& Executor::loop_of(const ScheduledNode& node) {
  if (node.loop_number >= loops_.size()) loops_.resize(node.loop_number + 1);
  std::unique_ptr<LoopRunner>& loop = loops_[node.loop_number];
  if (!loop) loop = std::make_unique<LoopRunner>(graph_, machine_, node, operand_table_);
  return *loop;
}

// A first run asks for more at each guard. After a few moves the arena gets room to spare, so that
// thousands of guards do not copy it thousands of times.
void Executor::grow_arena(uint64_t bytes) {
  constexpr size_t exact_moves = 16;
  if (++arena_moves_ > exact_moves) bytes += bytes / 8;
  arena_.reserve(bytes, done_.steps > 0);
}

}  // namespace fourlane
