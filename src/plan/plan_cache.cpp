#include "plan/plan_cache.h"

#include <algorithm>

namespace fourlane {
namespace {

constexpr size_t plans_kept = 8;

bool is_time_major(const InputForm& form) { return form.order == CacheOrder::time_major; }

// A loop whose shapes change plans in each iteration, and allocating would be much of that work.
template <class Element>
void take_memory(std::vector<Element>& list, std::vector<Element>& old) {
  list.swap(old);
  list.clear();
}

}  // namespace

bool PlanCache::select(const std::vector<InputForm>& inputs, size_t guard_count,
                       const std::byte* found) {
  const auto fits = [&](const std::unique_ptr<Plan>& plan) {
    if (plan->inputs != inputs || plan->guards.size() < guard_count) return false;
    for (size_t i = 0; i < guard_count; ++i) {
      const bool is_last = i + 1 == guard_count;
      if (!plan->guards[i].holds(is_last ? found : current().guards[i].expected.data()))
        return false;
    }
    return true;
  };
  auto chosen = std::find_if(plans_.begin(), plans_.end(), fits);
  if (chosen == plans_.end()) return false;
  for (; chosen != plans_.begin(); --chosen) std::iter_swap(chosen, chosen - 1);
  return true;
}

std::unique_ptr<Plan> PlanCache::make_room() {
  auto plan = std::make_unique<Plan>();
  if (plans_.size() < plans_kept) return plan;
  Plan& stalest = *plans_.back();
  take_memory(plan->inputs, stalest.inputs);
  take_memory(plan->steps, stalest.steps);
  take_memory(plan->records, stalest.records);
  take_memory(plan->outputs, stalest.outputs);
  plans_.pop_back();
  return plan;
}

void PlanCache::thin_out() {
  // About a megabyte. A run of so many steps takes far longer than planning it again.
  constexpr size_t most_steps = 2048;
  size_t steps = 0;
  for (const std::unique_ptr<Plan>& plan : plans_) steps += plan->steps.size();
  for (; steps > most_steps && plans_.size() > 1; plans_.pop_back())
    steps -= plans_.back()->steps.size();
}

void PlanCache::add(std::unique_ptr<Plan> plan) {
  // A growing key-value cache does not come back to a length.
  std::erase_if(plans_, [&](const std::unique_ptr<Plan>& old) {
    return std::any_of(old->inputs.begin(), old->inputs.end(), is_time_major) &&
           old->inputs != plan->inputs;
  });
  plans_.insert(plans_.begin(), std::move(plan));
}

}  // namespace fourlane
