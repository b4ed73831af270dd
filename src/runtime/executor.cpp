#include "runtime/executor.h"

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
      input_forms_(inputs_.size()),
      spaces_(Address::first_input + inputs_.size()) {}

Executor::Executor(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
                   const Schedule& schedule)
    : graph_(graph),
      machine_(machine),
      inputs_(inputs),
      schedule_(schedule),
      input_forms_(inputs.size()),
      spaces_(Address::first_input + inputs.size()) {}

Executor::~Executor() = default;

void Executor::set_input(size_t i, const Shape& shape, const void* data) {
  input_forms_[i] = {shape};
  spaces_[Address::first_input + i] = reinterpret_cast<uintptr_t>(data);
}

void Executor::clear_input(size_t i) { input_forms_[i] = {}; }

void Executor::set_state_input(size_t i, DataType type, const Shape& shape, Buffer& buffer,
                               CacheOrder order) {
  state_buffers_.resize(inputs_.size());
  state_buffers_[i] = &buffer;
  set_input(i, shape, buffer.data());
  input_forms_[i] = {shape, true, order, type};
}

void Executor::grow_input(size_t i, size_t bytes) {
  state_buffers_[i]->grow(bytes);
  spaces_[Address::first_input + i] = reinterpret_cast<uintptr_t>(state_buffers_[i]->data());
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

const std::byte* Executor::pointer_to(Address address) const {
  return context().at<const std::byte>(address);
}

StepContext Executor::context() const {
  return {machine_.kernels, spaces_.data(), run_number_, &machine_.pool};
}

void Executor::forget_plans() {
  is_paused_ = false;
  unfinished_plan_.reset();
  plans_.clear();
  transfers_.cancel_readbacks();
  // The slots of the inputs may hold states.
  device_slots().free_from(inputs_.size());
  loops_.clear();
}

void Executor::begin(bool may_run) {
  may_run_ = may_run;
  done_ = {};
  guards_passed_ = 0;
  is_paused_ = false;
  unfinished_plan_.reset();
  transfers_.cancel_readbacks();
  needs_plan_ = !plans_.select(input_forms_);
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

void Executor::run() {
  begin(true);
  ++run_number_;
  is_paused_ = !advance();
}

void Executor::resume() {
  // A run that throws is over.
  if (std::exchange(is_paused_, false))
    is_paused_ = !transfers_.finish_readbacks(context()) || !advance();
}

bool Executor::advance() {
  for (;;) {
    if (needs_plan_ && !plan_anew()) return false;
    if (guards_passed_ == plan().guards.size())
      return run_until(plan(), plan().end(), plan().arena_bytes);
    const Guard& guard = plan().guards[guards_passed_];
    if (!run_until(plan(), guard.position, guard.arena_bytes)) return false;
    const std::byte* const found = pointer_to(guard.address);
    needs_plan_ = !guard.holds(found) && !plans_.select_after(guards_passed_, found);
    if (!needs_plan_) ++guards_passed_;
  }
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
  auto plan = std::make_unique<Plan>();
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
  for (const auto& loop : loops_) {
    if (loop->runs(node)) return *loop;
  }
  return *loops_.emplace_back(std::make_unique<LoopRunner>(graph_, machine_, node));
}

bool Executor::run_until(const Plan& plan, Position end, uint64_t arena_bytes) {
  arena_.reserve(arena_bytes, done_.steps > 0);
  spaces_[Address::arena] = reinterpret_cast<uintptr_t>(arena_.data());
  for (; done_.transfers < end.transfers; ++done_.transfers) {
    const Transfer& transfer = plan.transfers[done_.transfers];
    // Readbacks with nothing between them are waited for together.
    const bool joins_readbacks =
        transfer.direction == Transfer::Direction::readback && transfer.steps_before == done_.steps;
    if (!joins_readbacks && !transfers_.finish_readbacks(context())) return false;
    run_steps_until(plan, transfer.steps_before);
    transfers_.start(machine_.attached->device, transfer, context());
  }
  if (transfers_.has_readbacks() && !transfers_.finish_readbacks(context())) return false;
  run_steps_until(plan, end.steps);
  return true;
}

void Executor::run_steps_until(const Plan& plan, size_t end) {
  const auto steps = std::span(plan.steps).subspan(done_.steps, end - done_.steps);
  if (clock_ == nullptr) run_steps(steps, context());
  for (size_t i = 0; clock_ != nullptr && i < steps.size(); ++i) {
    const double start = (*clock_)();
    run_steps(steps.subspan(i, 1), context());
    times_.push_back((*clock_)() - start);
  }
  done_.steps = end;
}

}  // namespace fourlane
