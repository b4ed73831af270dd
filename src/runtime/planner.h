#pragma once

#include "plan/plan.h"
#include "plan/planning.h"
#include "runtime/machine.h"
#include "runtime/schedule.h"

namespace fourlane {

class LoopRunner;

// Gives the planner what belongs to the run: the values that depend on the data, and what all plans
// of one executor share.
class Observer {
 public:
  // The bytes at `address` once the steps of the unfinished `plan` have run.
  virtual const std::byte* observe(const Plan& plan, Address address) = 0;
  // The same for every plan, since a run may change plans between a loop and its results.
  virtual LoopRunner& loop_of(const ScheduledNode& node) = 0;
  // Makes the memory of a state or a loop-carried input this large. A state's stays so for good.
  virtual void grow_input(size_t i, size_t bytes) = 0;
  // The planner's table of operands by value. Loops share it with their graph, since a table of its
  // own would cost each loop time in proportion to the whole model.
  virtual std::vector<Operand>& operand_table() = 0;
  virtual DeviceSlots& device_slots() = 0;
  // Whether output `i`, where it lies, need not be read back from a second device.
  virtual bool may_stay_on_device(size_t i, const Operand& output) const = 0;

 protected:
  ~Observer() = default;
};

// Fills `plan` for its inputs. Equal shapes and equal observations give equal steps and
// addresses, so a run can change plans at a guard.
void make_plan(const Graph& graph, const Machine& machine, std::span<const GraphInput> inputs,
               const Schedule& schedule, Observer& observer, Plan& plan);

}  // namespace fourlane
