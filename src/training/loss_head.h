// The head of a loss: the nodes from the last matrix products up to the scores that the loss reads,
// if they treat each position alone.
#pragma once

#include "plan/shape_probe.h"

namespace fourlane {

// What a node does for a head. In a value of the head, each position has a row of scores, which
// runs along the class axis.
enum class HeadRole : uint8_t {
  none,
  // It prepares weights, as a Transpose or the Mul of two scales does. The rewrites of a product
  // must find such a node in the same subgraph.
  weights,
  // It makes a row of scores from each row of its first input.
  product,
  // It changes each row alone.
  arithmetic,
  // It only moves or picks whole rows.
  view,
};

struct LossHead {
  int64_t classes = 0;
  // For each value, the role of the node that gives it.
  std::vector<HeadRole> roles;

  HeadRole role(ValueId id) const { return id < roles.size() ? roles[id] : HeadRole::none; }
  bool has_scores(ValueId id) const { return role(id) > HeadRole::weights; }
};

// The head of the graph's node number `position`. It has no classes unless that is a loss over
// many, and nothing else reads the elements of its head.
LossHead find_loss_head(const Graph& graph, const std::vector<DeclaredShape>& shapes,
                        size_t position);

}  // namespace fourlane
