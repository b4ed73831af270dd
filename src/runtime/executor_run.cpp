// What every run and every iteration of a loop passes through. It is compiled for speed, and the
// rest of the executor for size.
#include "runtime/executor.h"

namespace fourlane {

const std::byte* Executor::pointer_to(Address address) const {
  return context().at<const std::byte>(address);
}

StepContext Executor::context() const {
  return {machine_.kernels, spaces_.data(), run_number_, &machine_.pool};
}

void Executor::begin(bool may_run) {
  may_run_ = may_run;
  done_ = {};
  guards_passed_ = 0;
  arena_moves_ = 0;
  is_paused_ = false;
  unfinished_plan_.reset();
  transfers_.cancel_readbacks();
  needs_plan_ = !plans_.select(input_forms_);
}

void Executor::run() {
  begin(true);
  ++run_number_;
  is_paused_ = !advance();
}

void Executor::run_again() {
  done_ = {};
  guards_passed_ = 0;
  ++run_number_;
  advance();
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

bool Executor::run_until(const Plan& plan, Position end, uint64_t arena_bytes) {
  if (arena_bytes > arena_.size() || arena_.data() == nullptr) grow_arena(arena_bytes);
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
