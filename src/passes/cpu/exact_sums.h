#pragma once

#include <vector>

#include "graph/graph.h"

namespace fourlane {

// For each value: whether it is the result of a product that must be summed as it is written. Such
// a sum may be exact, as the count of a mask's pixels is, and the model may depend on that.
std::vector<uint8_t> find_exact_sums(const Graph& graph);

}  // namespace fourlane
