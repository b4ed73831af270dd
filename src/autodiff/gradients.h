#pragma once

#include "plan/shape_probe.h"

namespace fourlane::autodiff {

// A part of the gradient for a value, which was found in another way.
struct Seed {
  ValueId value, gradient;
};

// Appends the nodes that compute the gradient of `y` for each of `xs`, and returns those gradients.
// `dy` has the shape of `y`, or is `no_value` for ones. The gradient is `no_value` for an x that
// `y` does not depend on. Throws `unsupported` if a node between an x and `y` has no rule.
// An x of integers is taken to hold quantized values. The seeds are added to what comes from `y`.
ValueIds differentiate(Graph& graph, const std::vector<DeclaredShape>& shapes, ValueId y,
                       ValueId dy, const ValueIds& xs, std::span<const Seed> seeds = {});

// For each value, whether a gradient can pass from it to one of `xs`.
std::vector<uint8_t> active_values(Graph& graph, const ValueIds& xs);

}  // namespace fourlane::autodiff
