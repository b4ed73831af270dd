// The activations of an RNN, a GRU or an LSTM, for the operator and for its gradient.
#pragma once

#include <array>

#include "graph/graph.h"

namespace fourlane {

// The value of each is its number of gates. `plain` is an RNN's. It is the variant of their rows.
enum class CellKind : uint8_t { plain = 1, gru = 3, lstm = 4 };

struct CellActivation {
  enum class Function : uint8_t {
    sigmoid,
    tanh,
    relu,
    softplus,
    softsign,
    // With an alpha.
    leaky_relu,
    thresholded_relu,
    elu,
    // With a beta too.
    hard_sigmoid,
    affine,
    scaled_tanh,
  };

  Function function;
  float alpha, beta;
};

// Those that ONNX calls f, g and h.
using CellActivations = std::array<CellActivation, 3>;

// Reads them for one of the node's directions.
CellActivations cell_activations(const Node& node, size_t direction, size_t directions);

}  // namespace fourlane
