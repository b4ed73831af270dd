#pragma once

#include <string>

#include "graph/graph.h"

namespace fourlane {

// A node and the shapes of its inputs, for an error. The text waits until there is one, since a
// decoder plans anew for each token.
struct Location {
  static constexpr size_t most_shown = 8;

  const Origin* origin;
  size_t input_count;
  // One that is left out has no type.
  struct {
    DataType type = DataType::unknown;
    Shape shape;
  } inputs[most_shown] = {};

  // Such as `Add node "sum" with float32[2, 3], float32[4]`.
  std::string describe() const;
};

}  // namespace fourlane
