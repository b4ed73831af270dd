#pragma once

#include <cstddef>

namespace fourlane::test {

// How often this thread has called operator new, as making any plan does.
size_t allocation_count();

// Makes that many more calls succeed, and the next one fail. SIZE_MAX makes none fail.
void fail_allocation_after(size_t calls);

}  // namespace fourlane::test
