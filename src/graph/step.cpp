#include "graph/step.h"

#include "base/fail.h"

namespace fourlane {

void run_steps(std::span<const Step> steps, Memory memory) {
  for (const Step& step : steps) {
    step.run(step.parameters, memory);
    if (const Fault& fault = memory.fault; fault.pattern != nullptr) {
      const std::string cause = fill_in(fault.pattern, {fault.first, fault.second});
      throw LocatedError(fault.code, fill_in("{}: {}", {step.context, cause}));
    }
  }
}

void run_constant_steps(std::span<const Step> steps, const kernels::KernelSet& kernels) {
  const uintptr_t no_offset = 0;
  run_steps(steps, {kernels, &no_offset});
}

}  // namespace fourlane
