#include "plan/plan_cache.h"

#include <algorithm>

namespace fourlane {
namespace {

constexpr size_t plans_kept = 8;

bool is_time_major(const InputForm& form) { return form.order == CacheOrder::time_major; }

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

void PlanCache::add(std::unique_ptr<Plan> plan) {
  // A growing key-value cache does not come back to a length.
  std::erase_if(plans_, [&](const std::unique_ptr<Plan>& old) {
    return old->inputs != plan->inputs &&
           std::any_of(old->inputs.begin(), old->inputs.end(), is_time_major);
  });
  if (plans_.size() == plans_kept) plans_.pop_back();
  plans_.insert(plans_.begin(), std::move(plan));
}

}  // namespace fourlane
