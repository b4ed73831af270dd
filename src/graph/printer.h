#pragma once

#include "graph/operator.h"

namespace fourlane {

// Without the prefix of the engine's own operators.
std::string_view short_name(const Operator& op);

// A line for each node, such as `%3 = Add(%1, float32[4])  # Add node "bias"`.
std::string print(const Graph& graph);

}  // namespace fourlane
