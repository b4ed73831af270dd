#include "ops/sequence/cells.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fourlane {
namespace {

using kernels::Binary;
using kernels::KernelSet;
using kernels::Unary;
using Function = CellActivation::Function;

constexpr float infinity = std::numeric_limits<float>::infinity();

void combine_rows(const KernelSet& kernels, Binary function, size_t count, const float* a,
                  const float* b, float* y) {
  kernels.binary(function, {1, count, 0, 0, 0}, a, b, y);
}

void apply(const CellActivation& activation, const KernelSet& kernels, float* x, size_t count) {
  const Function function = activation.function;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (function) {
    case Function::sigmoid: return kernels.unary(Unary::sigmoid, 0, 0, x, x, count);
    case Function::tanh: return kernels.unary(Unary::tanh, 0, 0, x, x, count);
    case Function::relu: return kernels.unary(Unary::clamp, 0, infinity, x, x, count);
    case Function::softplus: return kernels.unary(Unary::softplus, 0, 0, x, x, count);
    case Function::leaky_relu: return kernels.unary(Unary::leaky_relu, alpha, 0, x, x, count);
    case Function::elu: return kernels.unary(Unary::selu, alpha, 1, x, x, count);
    case Function::hard_sigmoid:
      return kernels.unary(Unary::hard_sigmoid, alpha, beta, x, x, count);
    case Function::scaled_tanh:
      for (float& v : std::span(x, count)) v *= beta;
      kernels.unary(Unary::tanh, 0, 0, x, x, count);
      for (float& v : std::span(x, count)) v *= alpha;
      return;
    default: break;
  }
  for (float& v : std::span(x, count)) {
    v = function == Function::softsign           ? v / (1 + std::fabs(v))
        : function == Function::thresholded_relu ? (v > alpha ? v : 0)
                                                 : alpha * v + beta;
  }
}

}  // namespace

Cell::Cell(const Node& node, size_t direction, size_t directions)
    : kind_(static_cast<CellKind>(node.op->variant)),
      activations_(cell_activations(node, direction, directions)),
      clip_(node.attributes.real("clip", infinity)),
      couples_gates_(node.attributes.integer("input_forget") != 0),
      resets_after_product_(node.attributes.integer("linear_before_reset") != 0) {
  if (!(clip_ > 0)) fail(ErrorCode::bad_attribute, "clip must be positive");
}

void Cell::activate(const KernelSet& kernels, size_t i, float* x, size_t count) const {
  if (clip_ != infinity) kernels.unary(Unary::clamp, -clip_, clip_, x, x, count);
  apply(activations_[i], kernels, x, count);
}

void Cell::advance_plain(const KernelSet& kernels, size_t size, float* gates, float* hidden) const {
  activate(kernels, 0, gates, size);
  std::copy_n(gates, size, hidden);
}

void Cell::advance_lstm(const KernelSet& kernels, size_t size, float* gates, const float* peepholes,
                        float* cell, float* hidden) const {
  if (clip_ == infinity && !couples_gates_ && activations_[0].function == Function::sigmoid &&
      activations_[1].function == Function::tanh && activations_[2].function == Function::tanh) {
    return kernels.lstm_cell(size, gates, peepholes, cell, hidden);
  }
  enum Gate : uint8_t { input_gate, output_gate, forget_gate, cell_gate };
  const auto gate_values = [&](Gate gate) {
    float* const sums = gates + gate * size;
    for (size_t i = 0; peepholes != nullptr && i < size; ++i)
      sums[i] += peepholes[gate * size + i] * cell[i];
    activate(kernels, 0, sums, size);
    return sums;
  };
  const float* const input = gate_values(input_gate);
  const float* const forget = gate_values(forget_gate);
  float* const candidate = gates + cell_gate * size;
  activate(kernels, 1, candidate, size);
  for (size_t i = 0; i < size; ++i) {
    hidden[i] = cell[i] =
        (couples_gates_ ? 1 - input[i] : forget[i]) * cell[i] + input[i] * candidate[i];
  }
  // As in onnxruntime, the cell state is not clipped.
  apply(activations_[2], kernels, hidden, size);
  combine_rows(kernels, Binary::multiply, size, hidden, gate_values(output_gate), hidden);
}

void Cell::compute_gru_gates(const KernelSet& kernels, size_t size, float* gates, float* sums,
                             const float* hidden, float* reset) const {
  if (resets_after_product_) combine_rows(kernels, Binary::add, 2 * size, gates, sums, gates);
  activate(kernels, 0, gates, 2 * size);
  if (resets_after_product_) {
    kernels.add_products({1, size, 0, 0, 0}, gates + size, gates + 2 * size, sums + 2 * size);
  } else {
    combine_rows(kernels, Binary::multiply, size, gates + size, hidden, reset);
  }
}

void Cell::advance_gru(const KernelSet& kernels, size_t size, const float* gates, float* sums,
                       float* hidden) const {
  const float* const update = gates;
  float* const candidate = sums + 2 * size;
  activate(kernels, 1, candidate, size);
  for (size_t i = 0; i < size; ++i)
    hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
}

}  // namespace fourlane
