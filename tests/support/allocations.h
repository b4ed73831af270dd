#pragma once

#include <cstddef>

namespace fourlane::test {

// How often this thread has called operator new, as making any plan does.
size_t allocation_count();

}  // namespace fourlane::test
