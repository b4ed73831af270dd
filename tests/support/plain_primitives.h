// Each descriptor as plain loops in float64, written from plan/descriptors.h alone. They share no
// code with the CPU's steps, so they show that a descriptor says all that a device needs.
#pragma once

#include "tests/support/plain_operands.h"

namespace fourlane::test {

void run_plainly(const Descriptor& descriptor, const Places& places);

}  // namespace fourlane::test
