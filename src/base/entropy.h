#pragma once

#include <cstdint>

namespace fourlane {

// A seed that differs from call to call. It is not fit for secrets.
uint64_t fresh_seed();

}  // namespace fourlane
