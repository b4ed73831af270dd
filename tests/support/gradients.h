// Holds gradients to finite differences.
#pragma once

#include "tests/support/models.h"

namespace fourlane::test {

GraphBuilder graph_of(std::string_view model, Literals literals = Literals::constants);

// How the finite differences are taken.
enum class Differences : uint8_t {
  // On a copy of the model in which each "float32" is float64. The tolerance is 2e-5.
  in_float64,
  // With a tolerance of 1e-3. It is only for a model that cannot run in float64, and fails for any
  // that can.
  loosely_in_float32,
};

// Checks the gradient of every float32 input and literal of a model, for random weights on all its
// float outputs: with fixed shapes, free sizes and unknown ranks, with and without rewrites, and on
// every instruction set.
void check_gradients(std::string_view model, Differences precision = Differences::in_float64);
// The first mismatch or error that check_gradients() would fail on. It is empty if there is none.
std::string gradient_fault(std::string_view model, Differences precision = Differences::in_float64);

// The error of asking for those gradients.
std::string gradient_error(std::string_view model);

}  // namespace fourlane::test
