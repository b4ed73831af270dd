#include "tests/fuzz/fuzzer.h"

#include <cstdio>
#include <cstdlib>

namespace {

constexpr size_t largest_block = 1 << 20;
thread_local bool is_limited = false;

}  // namespace

extern "C" void* __real_malloc(size_t size);
extern "C" void* __wrap_malloc(size_t size) {
  return is_limited && size > largest_block ? nullptr : __real_malloc(size);
}

namespace fourlane::test {

bool succeeds(const std::function<void()>& work) {
  bool is_done = true;
  is_limited = true;
  try {
    work();
  } catch (const Error&) {
    is_done = false;
  } catch (const std::bad_alloc&) {
    is_done = false;
  }
  is_limited = false;
  return is_done;
}

void require(bool holds, const char* finding) {
  if (holds) return;
  std::fprintf(stderr, "finding: %s\n", finding);
  std::abort();
}

}  // namespace fourlane::test
