// Each descriptor as plain loops in float64, written from plan/descriptors.h alone. They share no
// code with the CPU's steps, so they show that a descriptor says all that a device needs.
#pragma once

#include <map>

#include "plan/descriptors.h"

namespace fourlane::test {

// The first element of each of a descriptor's operands that has any.
using Places = std::map<const Operand*, std::byte*>;

void run_plainly(const Descriptor& descriptor, const Places& places);

}  // namespace fourlane::test
