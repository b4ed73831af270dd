#pragma once

#include "autodiff/gradients.h"

namespace fourlane {

// Replaces each loss over many classes, and its head (see loss_head.h), by a loop that takes a few
// positions at a time, so that the scores of all positions never exist. The graph's outputs must be
// set, and it must have no dead nodes.
//
// No gradient passes through such a loop. Instead, this returns the gradients of the first output
// for what the heads read, as far as that depends on `xs`. differentiate() goes on from those.
std::vector<autodiff::Seed> take_losses_in_pieces(Graph& graph,
                                                  const std::vector<DeclaredShape>& shapes,
                                                  const ValueIds& xs);

}  // namespace fourlane
