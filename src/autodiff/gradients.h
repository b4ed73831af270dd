#pragma once

#include "plan/shape_probe.h"

namespace fourlane::autodiff {

// Appends the nodes that take `dy`, which has the shape of `y` or is left out for ones, back to
// each of `xs`. The gradient of one that `y` does not depend on is `no_value`. Only the nodes
// between them get a gradient, and one that has no rule is `unsupported`.
ValueIds differentiate(Graph& graph, const std::vector<DeclaredShape>& shapes, ValueId y,
                       ValueId dy, const ValueIds& xs);

}  // namespace fourlane::autodiff
