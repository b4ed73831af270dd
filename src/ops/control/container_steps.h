// What the operators on sequences, optionals and maps plan with.
#pragma once

#include "ops/control/flat_sequence.h"
#include "plan/planning.h"

namespace fourlane {

// Emits the step find(context, Found& found), which returns a Fault, and gives what it has found.
// The plan then holds only for runs that find the same.
template <class Found, class Find>
Found found_by_step(Planning& p, Find find) {
  const Operand found = p.scratch(DataType::uint8, {sizeof(Found)});
  const Address to = found.address;
  p.step([=](const StepContext& context) { return find(context, *context.at<Found>(to)); });
  return *reinterpret_cast<const Found*>(p.observe(found));
}

// Gives output 0 the memory for a sequence.
inline Address output_with_room(Planning& p, SequenceRoom room) {
  const auto elements = static_cast<int64_t>(room.bytes() / size_of(p.output_type()));
  return p.output(0, {checked_size(elements)}).address;
}

}  // namespace fourlane
