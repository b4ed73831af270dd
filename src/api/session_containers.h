// Sequences, optionals and maps, as the flat tensors that a run sees.
#pragma once

#include "fourlane.h"
#include "graph/graph.h"

namespace fourlane {

// The shape of a flat tensor of any type whose zeros are an empty sequence or optional.
Shape empty_container_shape();

// Makes each optional input empty by default.
void leave_optionals_empty(Graph& graph);

// Makes the strings in a flat tensor refer to a copy of their text, which the result owns.
Tensor copy_text(const Value& value, std::byte* flat);

}  // namespace fourlane
