#include "runtime/executor.h"

#include <algorithm>
#include <cstring>

#include "runtime/loop.h"

namespace fourlane {
namespace {

constexpr size_t plans_kept = 8;

struct NeedsData {};

bool holds(const Guard& guard, const std::byte* actual) {
  return std::memcmp(guard.expected.data(), actual, guard.expected.size()) == 0;
}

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

void Executor::set_state_input(size_t i, const Shape& shape, Buffer& buffer, CacheOrder order) {
  carried_.resize(inputs_.size());
  carried_[i] = &buffer;
  set_input(i, shape, buffer.data());
  input_forms_[i] = {shape, true, order};
}

void Executor::grow_input(size_t i, size_t bytes) {
  carried_[i]->grow(bytes);
  spaces_[Address::first_input + i] = reinterpret_cast<uintptr_t>(carried_[i]->data());
}

const std::byte* Executor::pointer_to(Address address) const {
  return StepContext{machine_.kernels, spaces_.data()}.at<const std::byte>(address);
}

void Executor::forget_plans() {
  plans_.clear();
  loops_.clear();
}

bool Executor::plan_ahead() {
  steps_done_ = 0;
  may_run_ = false;
  try {
    if (!select_plan(0)) plan_anew(0);
  } catch (const NeedsData&) {
    return false;
  }
  if (depends_on_data()) return false;
  run_until(*plans_.front(), 0, plans_.front()->arena_bytes);
  return true;
}

void Executor::run() {
  steps_done_ = 0;
  may_run_ = true;
  ++run_number_;
  if (!select_plan(0)) {
    plan_anew(0);
  } else {
    for (size_t i = 0; i < plans_.front()->guards.size(); ++i) {
      const Guard& guard = plans_.front()->guards[i];
      run_until(*plans_.front(), guard.steps_before, guard.arena_bytes);
      if (holds(guard, pointer_to(guard.address)) || select_plan(i + 1)) continue;
      plan_anew(i);
      break;
    }
  }
  run_until(*plans_.front(), plans_.front()->steps.size(), plans_.front()->arena_bytes);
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

// Brings to the front a plan for these shapes whose first `guard_count` guards hold. All but the
// last of them have held for the plan now in front.
bool Executor::select_plan(size_t guard_count) {
  const auto fits = [&](const std::unique_ptr<Plan>& plan) {
    if (plan->inputs != input_forms_ || plan->guards.size() < guard_count) return false;
    for (size_t i = 0; i < guard_count; ++i) {
      const Guard& passed = plans_.front()->guards[i];
      const bool is_last = i + 1 == guard_count;
      if (!holds(plan->guards[i], is_last ? pointer_to(passed.address) : passed.expected.data())) {
        return false;
      }
    }
    return true;
  };
  auto found = std::find_if(plans_.begin(), plans_.end(), fits);
  if (found == plans_.end()) return false;
  for (; found != plans_.begin(); --found) std::iter_swap(found, found - 1);
  return true;
}

void Executor::plan_anew(size_t guards_passed) {
  guards_passed_ = guards_passed;
  auto plan = std::make_unique<Plan>();
  plan->inputs = input_forms_;
  make_plan(graph_, machine_, inputs_, schedule_, *this, *plan);
  // A growing cache does not come back to a length.
  std::erase_if(plans_, [&](const std::unique_ptr<Plan>& old) {
    const auto is_time_major = [](const InputForm& form) {
      return form.order == CacheOrder::time_major;
    };
    return old->inputs != input_forms_ &&
           std::any_of(old->inputs.begin(), old->inputs.end(), is_time_major);
  });
  if (plans_.size() == plans_kept) plans_.pop_back();
  plans_.insert(plans_.begin(), std::move(plan));
}

const std::byte* Executor::observe(const Plan& plan, Address address) {
  if (!may_run_) throw NeedsData();
  // The run is already past these, and their memory may have been reused.
  const size_t guard = plan.guards.size();
  if (guard < guards_passed_) return plans_.front()->guards[guard].expected.data();
  run_until(plan, plan.steps.size(), plan.arena_bytes);
  return pointer_to(address);
}

LoopRunner& Executor::loop_of(const ScheduledNode& node) {
  for (const auto& loop : loops_) {
    if (loop->runs(node)) return *loop;
  }
  return *loops_.emplace_back(std::make_unique<LoopRunner>(graph_, machine_, node));
}

void Executor::run_until(const Plan& plan, size_t step_count, uint64_t arena_bytes) {
  arena_.reserve(arena_bytes, steps_done_ > 0);
  spaces_[Address::arena] = reinterpret_cast<uintptr_t>(arena_.data());
  const StepContext memory{machine_.kernels, spaces_.data(), run_number_, &machine_.pool};
  const auto steps = std::span(plan.steps).subspan(steps_done_, step_count - steps_done_);
  if (clock_ == nullptr) run_steps(steps, memory);
  for (size_t i = 0; clock_ != nullptr && i < steps.size(); ++i) {
    const double start = (*clock_)();
    run_steps(steps.subspan(i, 1), memory);
    times_.push_back((*clock_)() - start);
  }
  steps_done_ = step_count;
}

}  // namespace fourlane
