#include "plan/step.h"

#include <algorithm>

#include "base/fail.h"
#include "plan/location.h"

namespace fourlane {

void StepContext::split_ranges(size_t count, uint64_t cost, const void* closure,
                               RangeTask* task) const {
  // A part must outweigh its handing over, and several for each thread even out their speeds.
  constexpr uint64_t least_cost = 1 << 14;
  constexpr uint64_t parts_per_thread = 4;
  if (count == 0) return;
  if (threads() == 1) return task(closure, 0, count, 0);
  uint64_t parts =
      std::min({uint64_t{count}, threads() * parts_per_thread, count * cost / least_cost});
  if (parts < 2) return task(closure, 0, count, 0);
  if (parts > threads() && parts < count) parts -= parts % threads();
  const auto run_part = [&](size_t part, size_t thread) {
    const auto start = [&](uint64_t i) { return static_cast<size_t>(i * count / parts); };
    task(closure, start(part), start(part + 1), thread);
  };
  const bool is_complete = pool->run(
      static_cast<size_t>(parts),
      [](const void* runner, size_t part, size_t thread) {
        (*static_cast<decltype(&run_part)>(runner))(part, thread);
      },
      &run_part);
  if (!is_complete) fail(ErrorCode::internal, "a thread crashed, which is a fault in Fourlane");
}

void run_steps(std::span<const Step> steps, StepContext context) {
  for (const Step& step : steps) {
    step.run(step.parameters, context);
    if (const Fault& fault = context.fault; fault.pattern != nullptr) {
      const std::string cause = fill_in(fault.pattern, {fault.first, fault.second});
      throw LocatedError(fault.code, fill_in("{}: {}", {step.location->describe(), cause}));
    }
  }
}

void run_constant_steps(std::span<const Step> steps, const kernels::KernelSet& kernels) {
  const uintptr_t no_offset = 0;
  run_steps(steps, {kernels, &no_offset});
}

}  // namespace fourlane
