#pragma once

#include <optional>

#include "plan/planning.h"

namespace fourlane {

// Absent where even the rank is unknown.
using DeclaredShape = std::optional<std::vector<Dimension>>;

// Works out the shapes of a node's outputs from those of its inputs, which `shapes` holds for each
// value, and throws if the inputs cannot fit. A rank that it finds becomes that of the value.
//
// There is no second, symbolic shape system: the node is planned with several sizes standing in
// for the free ones. A size is fixed if it comes out the same each time, and an error is certain if
// it does. What this leaves open is checked when the model runs.
void probe_shapes(Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::vector<DeclaredShape>& shapes);

}  // namespace fourlane
