// RNN, GRU and LSTM, by backpropagation through time. The forward pass gives the hidden state of
// every step, so what goes into the gates is computed again for all steps at once. A loop then goes
// back through the cells, and the weights' gradients are again products over all steps.
// In formulas, a, b, c and d are the node's inputs, y is its output, and dy is y's gradient.
#include "autodiff/rule.h"
#include "graph/cell_activations.h"
#include "graph/sequence_inputs.h"

namespace fourlane::autodiff {
namespace {

using namespace recurrent;

// The positions in the list of what a cell takes: its states, the sums for up to four gates in
// ONNX's order, and an LSTM's peepholes. Those that a node lacks are `no_value`.
enum Term : uint8_t { hidden, cell, first_gate, first_peephole = 6, term_count = 9 };

// A GRU's second and third gates. With linear_before_reset, the state's part of the candidate
// stands apart, as a fourth.
enum GruGate : uint8_t { reset = 1, candidate };

// In the order of CellActivation::Function.
constexpr const char* activation_formulas[] = {
    "Sigmoid(x)",
    "Tanh(x)",
    "Relu(x)",
    "Softplus(x)",
    "Div(x, Add(Abs(x), 1))",
    "PRelu(x, alpha)",
    "Where(Greater(x, alpha), x, 0)",
    "Add(Relu(x), Mul(Sub(Exp(Sub(x, Relu(x))), 1), alpha))",
    "Clip(Add(Mul(x, alpha), beta), 0, 1)",
    "Add(Mul(x, alpha), beta)",
    "Mul(Tanh(Mul(x, beta)), alpha)"};

// The backward pass of one direction. Sequences are [steps, batch, size], and states [batch, size].
class Direction final : Decomposer {
 public:
  Direction(Backward& backward, size_t index, size_t count, bool is_reversed)
      : Decomposer(backward.builder()),
        backward_(backward),
        kind_(static_cast<CellKind>(backward.node().op->variant)),
        activations_(cell_activations(backward.node(), index, count)),
        index_(builder().integer(static_cast<int64_t>(index))),
        is_reversed_(is_reversed),
        is_batch_first_(is_set("layout")),
        has_lengths_(backward.input(lengths) != no_value),
        resets_state_(kind_ == CellKind::gru && !is_set("linear_before_reset")) {}

  // `y` is the node's output 0.
  void derive(ValueId y) {
    const size_t first = backward_.node_count();
    const ValueId x = time_major(backward_.input(data));
    times_ = backward_.decompose("x => Range(int64(0), Gather(Shape(x), int64(0)), int64(1))", {x});
    ends_ = backward_.decompose(
        has_lengths_ ? "times x => Unsqueeze(Cast(x, to=int64), [1])" : "times x => Size(times)",
        {times_, backward_.input(lengths)});
    is_running_ =
        backward_.decompose("times ends => Less(Unsqueeze(times, [1,2]), ends)", {times_, ends_});
    zeros_ = backward_.decompose(
        "x => Expand(0, Concat(Shape(x, start=1, end=2), Shape(c, start=2), axis=0))", {x});
    dy_ = sequence_of(backward_.output_gradient(0));
    const ValueId first_hidden = state_of(backward_.input(initial_hidden));
    const ValueId first_cell = state_of(backward_.input(initial_cell));
    terms_[hidden] = backward_.decompose(
        "x first times step ends => before = Add(times, step); at = Unsqueeze(before, [1,2]);"
        "found = Gather(x, Min(before, Sub(Size(times), int64(1))));"
        "ai.fourlane.StopGradient(Where(And(Greater(at, [-1]), Less(at, ends)), found, first))",
        {sequence_of(y), first_hidden, times_, builder().integer(is_reversed_ ? 1 : -1), ends_});
    add_gates(masked(x));
    // No output holds the cell states, so a loop finds them again.
    if (kind_ == CellKind::lstm)
      terms_[cell] = add_loop(/*goes_back=*/false, zeros_, first_cell)[first_gate];
    const ValueIds gradients = add_loop(/*goes_back=*/true, state_of(backward_.output_gradient(1)),
                                        state_of(backward_.output_gradient(2)));
    terms_[hidden] = first_hidden;
    terms_[cell] = first_cell;
    backward_.derive_through(first, terms_, gradients, ~(1u << lengths));
  }

 private:
  bool is_set(const char* attribute) const {
    return backward_.attributes().integer(attribute) != 0;
  }

  // Element `i` along the first axis. `no_value` stays as it is.
  ValueId pick(ValueId x, ValueId i) const {
    return x == no_value ? x : backward_.decompose("x i => Gather(x, i)", {x, i});
  }

  ValueId time_major(ValueId x) const {
    return is_batch_first_ ? backward_.decompose("x => Transpose(x, perm=[1,0,2])", {x}) : x;
  }

  // Padding may hold anything.
  ValueId masked(ValueId x) const {
    return has_lengths_ ? backward_.decompose("x keeps => Where(keeps, x, 0)", {x, is_running_})
                        : x;
  }

  // This direction's part of a tensor that is laid out as output 0.
  ValueId sequence_of(ValueId x) const {
    if (x == no_value) return x;
    return masked(time_major(backward_.decompose(
        is_batch_first_ ? "x i => Gather(x, i, axis=2)" : "x i => Gather(x, i, axis=1)",
        {x, index_})));
  }

  // The same for a state. An empty sequence has none.
  ValueId state_of(ValueId x) const {
    if (x == no_value) return zeros_;
    x = pick(time_major(x), index_);
    return has_lengths_
               ? backward_.decompose("x ends => Where(Greater(ends, [0]), x, 0)", {x, ends_})
               : x;
  }

  // This direction's rows of an input, cut into equal parts. They are `no_value` if it is.
  ValueIds parts_of(Input input, size_t count) const {
    const ValueId rows = pick(backward_.input(input), index_);
    return rows == no_value ? ValueIds(count, no_value) : backward_.split(rows, no_value, 0, count);
  }

  ValueId projected(ValueId x, ValueId weights, ValueId bias) const {
    return backward_.sum(
        backward_.decompose("x w => MatMul(x, Transpose(w, perm=[1,0]))", {x, weights}), bias);
  }

  size_t gate_count() const { return static_cast<size_t>(kind_); }
  bool is_after_reset(size_t gate) const { return resets_state_ && gate == candidate; }

  // The term that a gate's product of the state goes into.
  size_t state_term(size_t gate) const {
    const bool is_apart = kind_ == CellKind::gru && gate == candidate && !resets_state_;
    return first_gate + gate + (is_apart ? 1 : 0);
  }

  // Computes all that a cell takes besides its states, for all steps.
  void add_gates(ValueId x) {
    const ValueIds weights = parts_of(input_weights, gate_count());
    const ValueIds bias = parts_of(biases, 2 * gate_count());
    const ValueIds peeps = parts_of(peepholes, 3);
    state_weights_ = parts_of(recurrent_weights, gate_count());
    for (size_t i = 0; i < gate_count(); ++i) {
      const ValueId state = is_after_reset(i)
                                ? of_cell("ai.fourlane.StopGradient(Mul(F(g1), h))", terms_)
                                : terms_[hidden];
      terms_[first_gate + i] = projected(x, weights[i], bias[i]);
      ValueId& term = terms_[state_term(i)];
      term = backward_.sum(term, projected(state, state_weights_[i], bias[gate_count() + i]));
      if (i < 3 && peeps[i] != no_value) {
        terms_[first_peephole + i] =
            backward_.decompose("x like => Expand(x, Shape(like))", {peeps[i], state});
      }
    }
  }

  // Returns the result of a formula over a cell's terms. It may call the three activations.
  ValueId of_cell(const char* formula, const ValueIds& terms) {
    return evaluate(std::string("h c g0 g1 g2 g3 p0 p1 p2 => ").append(formula), terms,
                    backward_.attributes());
  }

  // F(x) is the first activation of x, and F(x, u, v) that of x + u v, unless u is left out. G and
  // H are the others. As in the forward operator, the input of H is not clipped.
  ValueId apply(std::string_view op_type, const ValueIds& inputs,
                const Attributes& attributes) override {
    if (op_type.size() > 1) return backward_.apply(op_type, inputs, attributes);
    ValueId x = inputs[0];
    if (inputs.size() > 1 && inputs[1] != no_value)
      x = backward_.decompose("x u v => Add(x, Mul(u, v))", {x, inputs[1], inputs[2]});
    if (op_type[0] != 'H' && backward_.attributes().find("clip") != nullptr)
      x = backward_.decompose("x => most = attribute(clip, default=1); Clip(x, Neg(most), most)",
                              {x});
    const auto& [function, alpha, beta] = activations_[op_type[0] - 'F'];
    return backward_.decompose(std::string("x alpha beta => ")
                                   .append(activation_formulas[static_cast<size_t>(function)])
                                   .c_str(),
                               {x, builder().real(alpha), builder().real(beta)});
  }

  // Returns the terms with their states one step on. Past its length, a sequence keeps them.
  ValueIds advanced(const ValueIds& terms) {
    ValueIds next = terms;
    if (kind_ == CellKind::lstm) {
      next[cell] =
          of_cell(is_set("input_forget") ? "Add(c, Mul(Sub(G(g3), c), F(g0, p0, c)))"
                                         : "Add(Mul(F(g2, p2, c), c), Mul(G(g3), F(g0, p0, c)))",
                  terms);
    }
    next[hidden] =
        of_cell(kind_ == CellKind::lstm  ? "Mul(F(g1, p1, c), H(c))"
                : kind_ == CellKind::gru ? "n = G(g2, g3, F(g1)); Add(n, Mul(Sub(h, n), F(g0)))"
                                         : "F(g0)",
                next);
    for (const Term i : {hidden, cell}) {
      if (!has_lengths_ || terms[i] == no_value) continue;
      next[i] = backward_.decompose("x old keeps => Where(keeps, x, old)",
                                    {next[i], terms[i], pick(is_running_, time_)});
    }
    return next;
  }

  // Replaces the terms of one step by their gradients, given those of the states after it.
  void step_back(ValueIds& terms, ValueId of_hidden, ValueId of_cell_state) {
    ValueIds given = terms;
    ValueIds arriving(term_count, no_value);
    arriving[hidden] = backward_.sum(of_hidden, pick(dy_, time_));
    if (kind_ == CellKind::lstm) arriving[cell] = of_cell_state;
    size_t first = backward_.node_count();
    backward_.replace_by_gradients(first, advanced(given), arriving, terms);
    if (kind_ != CellKind::lstm) terms[cell] = of_cell_state;
    // From the last gate, since a GRU's reset gate may get its gradient from the candidate.
    for (size_t i = gate_count(); i-- > 0;) {
      if (terms[state_term(i)] == no_value) continue;
      arriving[0] =
          backward_.decompose("x w => MatMul(x, w)", {terms[state_term(i)], state_weights_[i]});
      if (is_after_reset(i)) {
        first = backward_.node_count();
        backward_.replace_by_gradients(first, {of_cell("Mul(F(g1), h)", given)}, arriving, given);
        arriving[0] = given[hidden];
        terms[size_t{first_gate} + reset] = given[size_t{first_gate} + reset];
      }
      terms[hidden] = backward_.sum(arriving[0], terms[hidden]);
    }
  }

  // Adds a loop over the steps that carries two states, and returns their last values and then its
  // sequences. If it goes back, all are gradients of the terms. Otherwise there is one sequence,
  // the cell state before each step.
  ValueIds add_loop(bool goes_back, ValueId first_hidden, ValueId first_cell) {
    Graph& graph = builder().graph();
    const ValueId order = backward_.decompose(
        goes_back == is_reversed_ ? "times => times"
                                  : "times => Sub(Sub(Size(times), int64(1)), times)",
        {times_});
    Node loop;
    loop.op = graph.use_operator("fourlane.Loop");
    loop.inputs = {backward_.decompose("times => Size(times)", {times_}),
                   builder().real(1, DataType::boolean), first_hidden, first_cell};
    Subgraph& body = loop.subgraphs.emplace_back();
    for (const ValueId id : loop.inputs)
      body.inputs.push_back(graph.add_value(graph.values[id].type, backward_.rank(id)));
    body.outputs.push_back(body.inputs[1]);

    // The body's nodes are added to the graph, and then moved.
    const size_t first = backward_.node_count();
    time_ = pick(order, body.inputs[0]);
    ValueIds results = terms_;
    for (ValueId& id : results) id = pick(id, time_);
    if (goes_back) {
      step_back(results, body.inputs[2], body.inputs[3]);
    } else {
      results[cell] = body.inputs[3];
      results = {body.inputs[2], advanced(results)[cell], body.inputs[3]};
    }
    std::vector<Node>& nodes = graph.body.nodes;
    for (size_t i = first; i < nodes.size(); ++i) body.nodes.push_back(std::move(nodes[i]));
    while (nodes.size() > first) nodes.pop_back();

    for (ValueId& id : results) {
      if (id == no_value) continue;
      body.outputs.push_back(id);
      loop.outputs.push_back(id = graph.add_value());
    }
    builder().add(std::move(loop));
    // Without any step, the loop cannot tell the shape of a sequence.
    for (size_t i = first_gate; i < results.size(); ++i) {
      if (results[i] == no_value) continue;
      results[i] =
          backward_.decompose("x i like => Reshape(Gather(x, i), Shape(like), allowzero=1)",
                              {results[i], order, terms_[hidden]});
    }
    return results;
  }

  Backward& backward_;
  const CellKind kind_;
  const CellActivations activations_;
  const ValueId index_;
  const bool is_reversed_, is_batch_first_, has_lengths_;
  // It is a GRU that applies the reset gate to the state, before the candidate's product.
  const bool resets_state_;
  // 0, 1, 2... for the steps; each sequence's length; whether a step is within that; and in a
  // loop's body, the present step.
  ValueId times_{}, ends_{}, is_running_{}, time_{};
  // A state of zeros, and the gradient of the hidden states that the node gives.
  ValueId zeros_{}, dy_{};
  // For all steps, with the states as they are before each.
  ValueIds terms_ = ValueIds(term_count, no_value);
  // The rows of the recurrent weights for each gate.
  ValueIds state_weights_;
};

void derive_recurrent(Backward& backward) {
  const Node& node = backward.node();
  ValueId y = node.output();
  if (y == no_value) y = backward.apply(node.op->name, node.inputs, node.attributes);
  const size_t choice = node.attributes.choice("direction", "forward reverse bidirectional");
  const size_t count = choice == 2 ? 2 : 1;
  for (size_t i = 0; i < count; ++i) Direction(backward, i, count, choice == 1 || i == 1).derive(y);
}

constexpr Rule rules[] = {{"GRU LSTM RNN", derive_recurrent}};

}  // namespace

std::span<const Rule> recurrent_rules() { return rules; }

}  // namespace fourlane::autodiff
