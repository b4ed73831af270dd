// Keeps the text of a session's strings for as long as anything may refer to it.
#pragma once

#include "base/bump_allocator.h"
#include "fourlane.h"

namespace fourlane {

struct SessionStrings {
  struct Input {
    // What it has been fed, or what it holds as a state.
    Tensor held;
    // That, as the last run found it. The outputs refer to it even once another is fed.
    Tensor of_run;
    // What a state will hold, if the run succeeds to its end.
    Tensor next;
  };

  explicit SessionStrings(size_t input_count) : inputs(input_count) {}

  void begin_run() {
    made = {};
    for (Input& input : inputs) input.of_run = input.held;
  }

  // What the run has made.
  BumpAllocator made;
  std::vector<Input> inputs;
};

}  // namespace fourlane
