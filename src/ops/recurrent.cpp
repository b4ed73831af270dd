// LSTM. One product applies the input weights to all time steps; each step adds the recurrent one.
#include <cstring>

#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/product.h"

namespace fourlane {
namespace {

enum Input : uint8_t {
  data,
  input_weights,
  recurrent_weights,
  biases,
  lengths,
  initial_hidden,
  initial_cell,
  peepholes,
};
enum class Direction : uint8_t { forward, reverse, both };

constexpr size_t gate_count = 4;

Direction direction_of(const Attributes& attributes) {
  return static_cast<Direction>(attributes.choice("direction", "forward reverse bidirectional"));
}

void infer_lstm(Inference& inference) {
  const Attributes& attributes = inference.attributes();
  direction_of(attributes);
  if (attributes.integer("input_forget") != 0) fail(ErrorCode::unsupported, "input_forget");
  if (const Attribute* activations = attributes.find("activations")) {
    for (size_t i = 0; i < activations->texts.size(); ++i) {
      if (activations->texts[i] != (i % 3 == 0 ? "Sigmoid" : "Tanh")) {
        fail(ErrorCode::unsupported, "activation {} in place {}", Quoted{activations->texts[i]}, i);
      }
    }
  }
  inference.set_rank(4, 0);
  inference.set_rank(3, 1);
  inference.set_rank(3, 2);
}

// The weights are [directions, gates x hidden, depth].
kernels::Packing packing_of(const Shape& weights) {
  if (weights.rank() != 3) {
    fail(ErrorCode::bad_shape, "weights must have 3 axes, but have {}", weights.rank());
  }
  return {weights[2], weights[1], 1, weights[2]};
}

Operand pack_weights(Planning& p, const Operand& weights) {
  const kernels::Packing packing = packing_of(weights.shape);
  return packed(p, weights, packing, weights.shape[0], packing.depth * packing.columns);
}

// One direction, over time-major data.
struct Pass {
  size_t steps, batch, depth, size, directions;
  bool backwards;
  Address x, input_panels, recurrent_panels, bias, lengths, peepholes;
  Address projected, gates, hidden, cell, y;

  Fault operator()(const Memory& m) const {
    const int32_t* const given = m.at<const int32_t>(lengths);
    for (size_t n = 0; given != nullptr && n < batch; ++n) {
      if (given[n] < 0 || static_cast<size_t>(given[n]) > steps) {
        return {ErrorCode::bad_index, "sequence length {} is not from 0 to {}", given[n],
                static_cast<int64_t>(steps)};
      }
    }
    const size_t width = gate_count * size;
    m.kernels.gemm({steps * batch, width, depth, depth, width}, m.at(x), m.at(input_panels),
                   m.at(bias), nullptr, m.at(projected));
    for (size_t step = 0; step < steps; ++step) {
      const size_t time = backwards ? steps - 1 - step : step;
      m.kernels.gemm({batch, width, size, size, width}, m.at(hidden), m.at(recurrent_panels),
                     nullptr, m.at(projected) + time * batch * width, m.at(gates));
      for (size_t n = 0; n < batch; ++n) {
        advance(m, time, n, given == nullptr ? steps : static_cast<size_t>(given[n]));
      }
    }
    return {};
  }

  // Past its length, a sequence keeps its state and gives zeros. An empty one has no state.
  void advance(const Memory& m, size_t time, size_t n, size_t length) const {
    float* const h = m.at(hidden) + n * size;
    float* const c = m.at(cell) + n * size;
    float* const out = m.optional(y, (time * directions * batch + n) * size);
    const size_t bytes = size * sizeof(float);
    if (time < length) {
      m.kernels.lstm_cell(size, m.at(gates) + n * gate_count * size, m.at(peepholes), c, h);
      if (out != nullptr) std::memcpy(out, h, bytes);
      return;
    }
    if (out != nullptr) std::memset(out, 0, bytes);
    if (length > 0) return;
    std::memset(h, 0, bytes);
    std::memset(c, 0, bytes);
  }
};

void plan_lstm(Planning& p) {
  const bool batch_first = p.attributes().integer("layout") != 0;
  const auto swap_layout = [&](const Operand& operand) {
    return batch_first ? transposed(p, operand, {1, 0, 2}) : operand;
  };
  if (p.input(data).rank() != 3) {
    fail(ErrorCode::bad_shape, "X must have 3 axes, but has {}", p.input(data).rank());
  }
  const Operand x = swap_layout(p.input(data));
  const Direction direction = direction_of(p.attributes());
  const size_t directions = direction == Direction::both ? 2 : 1;
  const size_t steps = x.shape[0];
  const size_t batch = x.shape[1];
  const kernels::Packing recurrent = packing_of(p.input(recurrent_weights).shape);
  const size_t size =
      checked_size(p.attributes().integer("hidden_size", static_cast<int64_t>(recurrent.depth)));
  const size_t width = byte_size(DataType::uint8, {gate_count, size});
  const Shape state{directions, batch, size};
  const Shape given_state = batch_first ? Shape{batch, directions, size} : state;
  check_input_shape(p, input_weights, "W", {directions, width, x.shape[2]});
  check_input_shape(p, recurrent_weights, "R", {directions, width, size});
  check_input_shape(p, biases, "B", {directions, 2 * width});
  check_input_shape(p, lengths, "sequence_lens", {batch});
  check_input_shape(p, initial_hidden, "initial_h", given_state);
  check_input_shape(p, initial_cell, "initial_c", given_state);
  check_input_shape(p, peepholes, "P", {directions, 3 * size});

  const auto initial = [&](Input i) {
    const Operand copy = p.scratch(x.type, state);
    emit_broadcast(p, p.input(i) ? swap_layout(p.input(i)) : zero(x.type), copy);
    return copy;
  };
  const Operand hidden = initial(initial_hidden);
  const Operand cell = initial(initial_cell);
  const Operand y =
      p.wants_output(0) ? p.scratch(x.type, {steps, directions, batch, size}) : Operand();
  const Operand input_panels = p.packed_input(input_weights);
  const Operand recurrent_panels = p.packed_input(recurrent_weights);
  const Operand projected = p.scratch(x.type, {steps, batch, width});
  const Operand gates = p.scratch(x.type, {batch, width});
  const Operand& both_biases = p.input(biases);
  const Operand bias = both_biases ? p.scratch(x.type, {width}) : Operand();

  for (size_t d = 0; d < directions; ++d) {
    const auto share = [&](const Operand& operand, size_t floats) {
      return operand ? operand.address + d * floats * sizeof(float) : Address();
    };
    if (bias) {
      emit_binary(p, kernels::Binary::add, both_biases.view({width}, 2 * d * width),
                  both_biases.view({width}, (2 * d + 1) * width), bias);
    }
    p.step(Pass{
        .steps = steps,
        .batch = batch,
        .depth = x.shape[2],
        .size = size,
        .directions = directions,
        .backwards = direction == Direction::reverse || d == 1,
        .x = x.address,
        .input_panels = share(input_panels, packed_size(p, packing_of(input_panels.shape))),
        .recurrent_panels = share(recurrent_panels, packed_size(p, recurrent)),
        .bias = bias.address,
        .lengths = p.input(lengths).address,
        .peepholes = share(p.input(peepholes), 3 * size),
        .projected = projected.address,
        .gates = gates.address,
        .hidden = share(hidden, batch * size),
        .cell = share(cell, batch * size),
        .y = share(y, batch * size),
    });
  }
  if (y) p.set_output(0, batch_first ? transposed(p, y, {2, 0, 1, 3}) : y);
  p.set_output(1, swap_layout(hidden));
  p.set_output(2, swap_layout(cell));
}

// The default activations, the only ones accepted, have no alpha or beta.
constexpr Operator operators[] = {
    {"LSTM", "TTTtnttt", "ttt", types::float32,
     "activation_alpha:F activation_beta:F activations:S direction:s hidden_size:i input_forget:i "
     "layout:i",
     infer_lstm, plan_lstm, Layout::fixed, 0, pack_weights, 0b110},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return operators; }

}  // namespace fourlane
