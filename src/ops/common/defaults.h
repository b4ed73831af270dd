// Exporters write attributes at their defaults, so an operator declares even those that it lacks.
#pragma once

#include "base/fail.h"
#include "graph/attributes.h"

namespace fourlane {

// Throws `unsupported` if the integer attribute `name` is given, and is not `value`.
inline void require_default(const Attributes& attributes, const char* name, int64_t value = 0) {
  if (const int64_t given = attributes.integer(name, value); given != value)
    fail(ErrorCode::unsupported, "{}={}", name, given);
}

}  // namespace fourlane
