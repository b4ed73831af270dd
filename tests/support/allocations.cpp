#include "tests/support/allocations.h"

#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

thread_local size_t count = 0;
thread_local size_t calls_before_failure = SIZE_MAX;

}  // namespace

size_t fourlane::test::allocation_count() { return count; }

void fourlane::test::fail_allocation_after(size_t calls) { calls_before_failure = calls; }

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++count;
  const bool fails = calls_before_failure == 0;
  if (calls_before_failure != SIZE_MAX) --calls_before_failure;
  if (fails) return nullptr;
  return std::malloc(size > 0 ? size : 1);
}

void* operator new(size_t size) {
  void* const block = operator new(size, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
