#pragma once

#include <optional>

#include "plan/planning.h"

namespace fourlane {

// Absent where even the rank is unknown.
using DeclaredShape = std::optional<std::vector<Dimension>>;

// Works out the shapes of a node's outputs from those of its inputs, which `shapes` holds for each
// value, and throws if the inputs cannot fit. A rank that it finds becomes that of the value.
// `known_inputs` has the elements of each of the node's inputs, or else an empty tensor.
//
// There is no second, symbolic shape system: the node is planned with several sizes standing in
// for the free ones. A size that comes out the same in each of these trials is fixed, and an error
// that does is certain. What this leaves open is checked when the model runs.
void probe_shapes(Graph& graph, const kernels::KernelSet& kernels, const Node& node,
                  std::span<const Tensor> known_inputs, std::vector<DeclaredShape>& shapes);

}  // namespace fourlane
