// What every kernel test starts from.
#pragma once

#include <string_view>

#include "kernels/kernels.h"
#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {

// Every remainder of the vector widths (1, 4 and 8), and both sides of the widest tiles.
inline constexpr size_t edge_lengths[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13,
                                          14, 15, 16, 17, 23, 24, 31, 32, 33, 47, 63, 64, 65};

// Calls check(set) for each instruction set that runs here. A failure names the set.
template <class Check>
void for_each_kernel_set(Check check) {
  for (const kernels::KernelSet* set : kernels::supported_sets()) {
    INFO("instruction set: ", doctest::String(set->name));
    check(*set);
  }
}

// The scalar target acts as each kind of host.
inline std::vector<kernels::ByteDot> dots_of(const kernels::KernelSet& set) {
  using enum kernels::ByteDot;
  if (std::string_view(set.name) != "scalar") return {none, set.byte_dot()};
  return {none, unsigned_pairs, unsigned_quads, signed_quads};
}

}  // namespace fourlane::test
