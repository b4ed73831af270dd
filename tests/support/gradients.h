// Holds gradients to finite differences.
#pragma once

#include "tests/support/models.h"

namespace fourlane::test {

GraphBuilder graph_of(std::string_view model, Literals literals = Literals::constants);

// Checks the gradient of every float32 input and literal of a model, for random weights on all its
// float outputs: with fixed shapes, free sizes and unknown ranks, with and without rewrites, and on
// every instruction set. The differences are taken in float64 where the operators have that.
void check_gradients(std::string_view model);

// The error of asking for those gradients.
std::string gradient_error(std::string_view model);

}  // namespace fourlane::test
