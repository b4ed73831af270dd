#pragma once

#include "plan/plan.h"

namespace fourlane {

// Carries out the transfers of one executor's runs.
class Transfers {
 public:
  DeviceSlots& slots() { return slots_; }

  // An upload is queued at once. A readback is only begun.
  void start(Device& device, const Transfer& transfer, const StepContext& context);
  // Puts what has arrived in its place, and returns whether every readback has.
  bool finish_readbacks(const StepContext& context);
  bool has_readbacks() const { return !readbacks_.empty(); }
  void cancel_readbacks() { readbacks_.clear(); }

 private:
  struct Pending {
    std::unique_ptr<Readback> readback;
    Address to;
  };

  DeviceSlots slots_;
  std::vector<Pending> readbacks_;
};

}  // namespace fourlane
