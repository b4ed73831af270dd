// What the libFuzzer targets share.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "fourlane.h"

namespace fourlane::test {

// Returns whether `work` was done. A refusal is no finding.
template <class Work>
bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

inline void require(bool holds, const char* finding) {
  if (holds) return;
  std::fprintf(stderr, "finding: %s\n", finding);
  std::abort();
}

}  // namespace fourlane::test
