// Making strings in a step.
//
// A string in an output may refer to the text of an input, of a constant or of a tensor attribute,
// or to Planning::text_memory(). It must not refer to a table, since a plan may be dropped in
// mid-run.
#pragma once

#include "base/bump_allocator.h"
#include "base/tensor.h"

namespace fourlane {

// A string of `start` and then `end`.
StringRef new_string(BumpAllocator& memory, std::string_view start, std::string_view end = {});

}  // namespace fourlane
