#pragma once

#include "plan/shape_probe.h"

namespace fourlane::autodiff {

// Appends the nodes that compute the gradient of `y` for each of `xs`, and returns those gradients.
// `dy` has the shape of `y`, or is `no_value` for ones. The gradient is `no_value` for an x that
// `y` does not depend on. Throws `unsupported` if a node between an x and `y` has no rule.
ValueIds differentiate(Graph& graph, const std::vector<DeclaredShape>& shapes, ValueId y,
                       ValueId dy, const ValueIds& xs);

}  // namespace fourlane::autodiff
