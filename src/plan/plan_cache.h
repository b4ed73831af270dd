#pragma once

#include "plan/plan.h"

namespace fourlane {

// The plans of recent runs. The one that was selected or added last is the current one.
class PlanCache {
 public:
  const Plan& current() const { return *plans_.front(); }

  // Selects a plan for these inputs, and returns whether there is one.
  bool select(const std::vector<InputForm>& inputs) { return select(inputs, 0, nullptr); }
  // For a run at which guard number `guard` of the current plan has failed: selects a plan that
  // agrees with it until then, and expects the bytes that were `found` there.
  bool select_after(size_t guard, const std::byte* found) {
    return select(current().inputs, guard + 1, found);
  }

  // Drops the stalest plan if the cache is full, and returns an empty one to fill and add.
  std::unique_ptr<Plan> make_room();
  void add(std::unique_ptr<Plan> plan);
  // Keeps the current plan, and older ones only while all of them together are small.
  void thin_out();
  void clear() { plans_.clear(); }

 private:
  bool select(const std::vector<InputForm>& inputs, size_t guard_count, const std::byte* found);

  std::vector<std::unique_ptr<Plan>> plans_;  // The most recently used comes first.
};

}  // namespace fourlane
