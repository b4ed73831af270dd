// RNN, GRU and LSTM. One matrix product applies the input weights to all time steps at once. Each
// time step then adds the product of the state by the recurrent weights.
#include <cstring>

#include "graph/sequence_inputs.h"
#include "ops/common/copy.h"
#include "ops/linalg/product.h"
#include "ops/sequence/cells.h"

namespace fourlane {
namespace {

using namespace recurrent;

enum Output : uint8_t { all_hidden, last_hidden, last_cell };
enum class Direction : uint8_t { forward, reverse, both };

Direction direction_of(const Attributes& attributes) {
  return static_cast<Direction>(attributes.choice("direction", "forward reverse bidirectional"));
}

size_t direction_count(const Attributes& attributes) {
  return direction_of(attributes) == Direction::both ? 2 : 1;
}

void infer_recurrent(Inference& inference) {
  const size_t directions = direction_count(inference.attributes());
  static_cast<void>(Cell(inference.node(), directions - 1, directions));
  inference.set_rank(4, all_hidden);
  inference.set_rank(3, last_hidden);
  inference.set_rank(3, last_cell);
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

// One direction's packed weights, with their bias.
struct Weights {
  size_t depth, columns;
  Address panels, bias;

  // Writes the columns from `first`, where a panel starts, up to `last` of y = x W + bias +
  // residual.
  void apply(const StepContext& context, size_t rows, const float* x, const float* residual,
             float* y, size_t first, size_t last) const {
    const kernels::Gemm gemm{rows, last - first, depth, depth, columns};
    const float* const own_panels = context.at(panels) + first * depth;
    const float* const own_bias = context.optional(bias, first);
    if (residual != nullptr) residual += first;
    // In a small cell, cutting a product into pieces would take as long as computing it.
    if (context.threads() == 1)
      return context.kernels.gemm(gemm, x, own_panels, own_bias, residual, y + first);
    run_gemm(context, gemm, x, {own_panels}, own_bias, residual, y + first, {});
  }
};

// One direction, over time-major data.
struct RunDirection {
  Cell rule;
  size_t steps, batch, size, directions;
  bool backwards;
  Weights from_input, from_state;
  Address x, lengths, peepholes;
  // Scratch: the input's product for all time steps, and the pre-activations of one.
  Address projected, gates;
  // `cell` is an LSTM's cell state, or a GRU's state after the reset. `y` may be null.
  Address hidden, cell, y;

  size_t width() const { return static_cast<size_t>(rule.kind()) * size; }

  Fault operator()(const StepContext& context) const {
    const int32_t* const given = context.at<const int32_t>(lengths);
    for (size_t n = 0; given != nullptr && n < batch; ++n) {
      if (given[n] < 0 || static_cast<size_t>(given[n]) > steps) {
        return {ErrorCode::bad_index, "sequence length {} is not from 0 to {}", given[n],
                static_cast<int64_t>(steps)};
      }
      // An empty sequence has no state.
      if (given[n] > 0) continue;
      for (const Address state : {hidden, cell})
        std::memset(context.at(state) + n * size, 0, size * sizeof(float));
    }
    from_input.apply(context, steps * batch, context.at(x), nullptr, context.at(projected), 0,
                     width());
    for (size_t step = 0; step < steps; ++step) {
      const size_t time = backwards ? steps - 1 - step : step;
      float* const sums = context.at(projected) + time * batch * width();
      if (rule.kind() == CellKind::gru) {
        compute_gru_gates(context, sums);
      } else {
        from_state.apply(context, batch, context.at(hidden), sums, context.at(gates), 0, width());
      }
      for (size_t n = 0; n < batch; ++n) {
        advance(context, time, n, given == nullptr ? steps : static_cast<size_t>(given[n]),
                sums + n * width());
      }
    }
    return {};
  }

  // Leaves the update gate in `gates`, and the candidate's pre-activation in `sums`.
  void compute_gru_gates(const StepContext& context, float* sums) const {
    const bool is_one_product = rule.resets_after_product();
    from_state.apply(context, batch, context.at(hidden), is_one_product ? nullptr : sums,
                     context.at(gates), 0, is_one_product ? width() : 2 * size);
    for (size_t n = 0; n < batch; ++n) {
      rule.compute_gru_gates(context.kernels, size, context.at(gates) + n * width(),
                             sums + n * width(), context.at(hidden) + n * size,
                             context.at(cell) + n * size);
    }
    if (is_one_product) return;
    // The candidate may start within a panel. The sums before it are no longer needed.
    const size_t first = 2 * size - 2 * size % context.kernels.panel_width;
    from_state.apply(context, batch, context.at(cell), sums, sums, first, width());
  }

  // Past its length, a sequence keeps its state and gives zeros.
  void advance(const StepContext& context, size_t time, size_t n, size_t length,
               float* sums) const {
    float* const h = context.at(hidden) + n * size;
    float* const c = context.at(cell) + n * size;
    float* const own_gates = context.at(gates) + n * width();
    float* const out = context.optional(y, (time * directions * batch + n) * size);
    const size_t bytes = size * sizeof(float);
    if (time < length) {
      switch (rule.kind()) {
        case CellKind::plain: rule.advance_plain(context.kernels, size, own_gates, h); break;
        case CellKind::gru: rule.advance_gru(context.kernels, size, own_gates, sums, h); break;
        case CellKind::lstm:
          rule.advance_lstm(context.kernels, size, own_gates, context.at(peepholes), c, h);
          break;
      }
      if (out != nullptr) std::memcpy(out, h, bytes);
      return;
    }
    if (out != nullptr) std::memset(out, 0, bytes);
  }
};

void plan_recurrent(Planning& p) {
  const bool batch_first = p.attributes().integer("layout") != 0;
  const auto swap_layout = [&](const Operand& operand) {
    return batch_first ? transposed(p, operand, {1, 0, 2}) : operand;
  };
  if (p.input(data).rank() != 3) {
    fail(ErrorCode::bad_shape, "X must have 3 axes, but has {}", p.input(data).rank());
  }
  const Operand x = swap_layout(p.input(data));
  const Direction direction = direction_of(p.attributes());
  const size_t directions = direction_count(p.attributes());
  const size_t steps = x.shape[0];
  const size_t batch = x.shape[1];
  const kernels::Packing recurrent = packing_of(p.input(recurrent_weights).shape);
  const size_t size =
      checked_size(p.attributes().integer("hidden_size", static_cast<int64_t>(recurrent.depth)));
  const size_t width = byte_size(DataType::uint8, {p.variant<size_t>(), size});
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
    return expanded(p, p.input(i) ? swap_layout(p.input(i)) : zero(x.type), state);
  };
  const Operand hidden = initial(initial_hidden);
  const Operand cell = initial(initial_cell);
  const Operand y =
      p.wants_output(all_hidden) ? p.scratch(x.type, {steps, directions, batch, size}) : Operand();
  const Operand input_panels = p.packed_input(input_weights);
  const Operand recurrent_panels = p.packed_input(recurrent_weights);
  const Operand projected = p.scratch(x.type, {steps, batch, width});
  const Operand gates = p.scratch(x.type, {batch, width});

  for (size_t d = 0; d < directions; ++d) {
    // This direction's part of an operand, in which each has so many floats.
    const auto of_direction = [&](const Operand& operand, size_t floats) {
      return operand ? operand.address + d * floats * sizeof(float) : Address();
    };
    const auto weights = [&](const Operand& panels, size_t bias_half) {
      const kernels::Packing packing = packing_of(panels.shape);
      const Operand& both = p.input(biases);
      return Weights{packing.depth, packing.columns, of_direction(panels, packed_size(p, packing)),
                     both ? both.view({width}, (2 * d + bias_half) * width).address : Address()};
    };
    p.step(RunDirection{
        .rule = Cell(p.node(), d, directions),
        .steps = steps,
        .batch = batch,
        .size = size,
        .directions = directions,
        .backwards = direction == Direction::reverse || d == 1,
        .from_input = weights(input_panels, 0),
        .from_state = weights(recurrent_panels, 1),
        .x = x.address,
        .lengths = p.input(lengths).address,
        .peepholes = of_direction(p.input(peepholes), 3 * size),
        .projected = projected.address,
        .gates = gates.address,
        .hidden = of_direction(hidden, batch * size),
        .cell = of_direction(cell, batch * size),
        .y = of_direction(y, batch * size),
    });
  }
  if (y) p.set_output(all_hidden, batch_first ? transposed(p, y, {2, 0, 1, 3}) : y);
  p.set_output(last_hidden, swap_layout(hidden));
  p.set_output(last_cell, swap_layout(cell));
}

#define RECURRENT_ATTRIBUTES                                                       \
  "activation_alpha:floats activation_beta:floats activations:strings clip:float " \
  "direction:string hidden_size:int layout:int"

template <CellKind Kind>
constexpr Operator recurrent(const char* name, Signature inputs, Signature outputs,
                             const char* attributes) {
  return {.name = name,
          .engine = Engine::lite,
          .inputs = inputs,
          .outputs = outputs,
          .types = types::float32,
          .attributes = attributes,
          .infer = infer_recurrent,
          .plan = plan_recurrent,
          .variant = variant_of(Kind),
          .pack = pack_weights,
          .packed_inputs = {input_weights, recurrent_weights}};
}

constexpr Operator operators[] = {
    recurrent<CellKind::plain>(
        "RNN", "x:T weights:T recurrent_weights:T bias:T? sequence_lens:int32? initial_h:T?",
        "y:T? y_h:T?", RECURRENT_ATTRIBUTES),
    recurrent<CellKind::gru>(
        "GRU", "x:T weights:T recurrent_weights:T bias:T? sequence_lens:int32? initial_h:T?",
        "y:T? y_h:T?", RECURRENT_ATTRIBUTES " linear_before_reset:int"),
    recurrent<CellKind::lstm>("LSTM",
                              "x:T weights:T recurrent_weights:T bias:T? sequence_lens:int32? "
                              "initial_h:T? initial_c:T? peepholes:T?",
                              "y:T? y_h:T? y_c:T?", RECURRENT_ATTRIBUTES " input_forget:int"),
};

}  // namespace

FOURLANE_FAMILY(recurrent_operators, operators)

}  // namespace fourlane
