#include "tests/support/guarded.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

namespace fourlane::test {
namespace {

constexpr size_t margin = 128;
constexpr unsigned char filler = 0x7a;
static_assert(std::bit_cast<uint32_t>(untouched) == filler * 0x01010101u);

}  // namespace

GuardedBytes::GuardedBytes(size_t size, size_t misalignment, const void* contents)
    : block_(margin + misalignment + size + margin, filler),
      start_(block_.data() + margin + misalignment),
      size_(size) {
  if (contents != nullptr) std::memcpy(start_, contents, size);
  ASAN_POISON_MEMORY_REGION(block_.data(), margin + misalignment);
  ASAN_POISON_MEMORY_REGION(start_ + size, margin);
}

GuardedBytes::~GuardedBytes() {
  ASAN_UNPOISON_MEMORY_REGION(block_.data(), block_.size());
  const auto is_filler = [](unsigned char byte) { return byte == filler; };
  const bool margins_are_intact = std::all_of(block_.data(), start_, is_filler) &&
                                  std::all_of(start_ + size_, start_ + size_ + margin, is_filler);
  CHECK(margins_are_intact);
}

}  // namespace fourlane::test
