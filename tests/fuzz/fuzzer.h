// What the libFuzzer targets share.
#pragma once

#include <functional>

#include "fourlane.h"

namespace fourlane::test {

// Returns whether `work` was done: a refusal is no finding. Meanwhile large allocations fail,
// which stands in for the end of the memory, and keeps runs short.
bool succeeds(const std::function<void()>& work);

void require(bool holds, const char* finding);

}  // namespace fourlane::test
