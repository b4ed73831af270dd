#pragma once

#include <memory>
#include <vector>

namespace fourlane {

struct Node;

// What an operator makes of a node's attributes once for all plans of a session, such as the table
// of a vocabulary. See Planning::prepared().
struct Prepared {
  virtual ~Prepared() = default;

  const Node* node = nullptr;
};

using PreparedNodes = std::vector<std::unique_ptr<Prepared>>;

}  // namespace fourlane
