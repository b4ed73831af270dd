// One time step of one sequence in an RNN, a GRU or an LSTM.
#pragma once

#include "graph/cell_activations.h"
#include "ops/common/loop_nest.h"

namespace fourlane {

class Cell {
 public:
  // Reads the node's activations for one of its directions.
  Cell(const Node& node, size_t direction, size_t directions);

  CellKind kind() const { return kind_; }
  // A GRU without this multiplies its state by the reset gate before the last product.
  bool resets_after_product() const { return resets_after_product_; }

  // In all of these, `gates` holds `size` pre-activations for each gate, and is overwritten.

  void advance_plain(const kernels::KernelSet& kernels, size_t size, float* gates,
                     float* hidden) const;
  void advance_lstm(const kernels::KernelSet& kernels, size_t size, float* gates,
                    const float* peepholes, float* cell, float* hidden) const;
  // A GRU's step has two halves. `sums` holds the input's terms of the pre-activations, and the
  // first half leaves the update and reset gates in `gates`.
  // If it resets after the product, `gates` starts as the state's terms alone, and the candidate's
  // in `sums` is completed here. Otherwise this writes the state times the reset gate to `reset`,
  // and the caller adds the product of that to the candidate's.
  void compute_gru_gates(const kernels::KernelSet& kernels, size_t size, float* gates, float* sums,
                         const float* hidden, float* reset) const;
  void advance_gru(const kernels::KernelSet& kernels, size_t size, const float* gates, float* sums,
                   float* hidden) const;

 private:
  // Clips, and applies activation `i`.
  void activate(const kernels::KernelSet& kernels, size_t i, float* x, size_t count) const;

  CellKind kind_;
  CellActivations activations_;
  float clip_;
  bool couples_gates_, resets_after_product_;
};

}  // namespace fourlane
