// One step of an optimizer as a node, from ai.onnx.preview.training.
#include "base/fail.h"
#include "onnx/lower/formula.h"

namespace fourlane::onnx {
namespace {

// One tensor's share of a node, all in the type of that tensor.
struct Update {
  Translation& t;
  ValueId rate, step;
  // The gradient includes the regularization. `x` and the states are replaced by their next values.
  ValueId x, gradient, states[2];

  ValueId evaluate(const char* formula, std::initializer_list<ValueId> arguments) const {
    return decompose(t.builder, formula, arguments, t.node.attributes);
  }
};

// After the rate and the step's number come all tensors, then all their gradients, and then each
// kind of state in the same way. The outputs have that order too, without the gradients.
void lower_optimizer(Translation& t, size_t state_count, void (*advance)(Update&)) {
  Builder& g = t.builder;
  const size_t lists = 2 + state_count;
  const size_t count = (t.node.inputs.size() - 2) / lists;
  if (2 + count * lists != t.node.inputs.size() || t.node.outputs.size() > count * (lists - 1)) {
    fail(ErrorCode::bad_model, "each tensor must have {} inputs and {} outputs", lists, lists - 1);
  }
  for (size_t i = 0; i < count; ++i) {
    const auto input = [&](size_t list) { return required(t, 2 + list * count + i); };
    const DataType type = g.value(input(0)).type;
    check_type(type, types::reals);
    Update update{t, g.cast(t.input(0), type), g.cast(t.input(1), type), input(0)};
    update.gradient = update.evaluate(
        "x gradient => Add(Mul(x, attribute(norm_coefficient, default=0)), gradient)",
        {update.x, input(1)});
    for (size_t k = 0; k < state_count; ++k) update.states[k] = input(2 + k);
    advance(update);
    t.set_output(i, update.x);
    for (size_t k = 0; k < state_count; ++k) t.set_output((1 + k) * count + i, update.states[k]);
  }
}

void advance_adagrad(Update& u) {
  ValueId& squares = u.states[0];
  squares = u.evaluate("squares gradient => Add(squares, Mul(gradient, gradient))",
                       {squares, u.gradient});
  u.x = u.evaluate(
      "x rate step gradient squares =>"
      "decayed = Div(rate, Add(1, Mul(step, attribute(decay_factor, default=0))));"
      "Sub(x, Div(Mul(decayed, gradient), Add(Sqrt(squares), attribute(epsilon, "
      "default=0.000001))))",
      {u.x, u.rate, u.step, u.gradient, squares});
}

void advance_adam(Update& u) {
  auto& [mean, squares] = u.states;
  const ValueId alpha = u.evaluate("x => attribute(alpha, default=0.9)", {u.x});
  const ValueId beta = u.evaluate("x => attribute(beta, default=0.999)", {u.x});
  const char* const average = "kept old new => Add(Mul(kept, old), Mul(Sub(1, kept), new))";
  mean = u.evaluate(average, {alpha, mean, u.gradient});
  squares = u.evaluate(average, {beta, squares, u.t.builder.op("Mul", {u.gradient, u.gradient})});
  u.x = u.evaluate(
      "x rate step alpha beta mean squares =>"
      "unbiased = Div(Mul(rate, Sqrt(Sub(1, Pow(beta, step)))), Sub(1, Pow(alpha, step)));"
      "change = Mul(Where(Greater(step, 0), unbiased, rate), mean);"
      "moved = Sub(x, Div(change, Add(Sqrt(squares), attribute(epsilon, default=0.000001))));"
      "Mul(moved, Sub(1, attribute(norm_coefficient_post, default=0)))",
      {u.x, u.rate, u.step, alpha, beta, mean, squares});
}

void advance_momentum(Update& u) {
  ValueId& velocity = u.states[0];
  velocity = u.evaluate(
      "velocity step gradient => share = Where(Greater(step, 0), attribute(beta, default=1), 1);"
      "Add(Mul(velocity, attribute(alpha, default=0)), Mul(share, gradient))",
      {velocity, u.step, u.gradient});
  const ValueId direction =
      u.t.node.attributes.choice("mode", "standard nesterov") == 0
          ? velocity
          : u.evaluate(
                "velocity gradient => Add(Mul(velocity, attribute(alpha, default=0)), gradient)",
                {velocity, u.gradient});
  u.x = u.evaluate("x rate direction => Sub(x, Mul(rate, direction))", {u.x, u.rate, direction});
}

void lower_adagrad(Translation& t) { lower_optimizer(t, 1, advance_adagrad); }
void lower_adam(Translation& t) { lower_optimizer(t, 2, advance_adam); }
void lower_momentum(Translation& t) { lower_optimizer(t, 1, advance_momentum); }

constexpr Lowering table[] = {
    {.op_type = "ai.onnx.preview.training.Adagrad",
     .inputs = "rate step tensors...",
     .outputs = "tensors...",
     .types = types::reals,
     .attributes = "decay_factor:float epsilon:float norm_coefficient:float",
     .lower = lower_adagrad},
    {.op_type = "ai.onnx.preview.training.Adam",
     .inputs = "rate step tensors...",
     .outputs = "tensors...",
     .types = types::reals,
     .attributes =
         "alpha:float beta:float epsilon:float norm_coefficient:float norm_coefficient_post:float",
     .lower = lower_adam},
    {.op_type = "ai.onnx.preview.training.Momentum",
     .inputs = "rate step tensors...",
     .outputs = "tensors...",
     .types = types::reals,
     .attributes = "alpha:float! beta:float! mode:string! norm_coefficient:float!",
     .lower = lower_momentum},
};

}  // namespace

FOURLANE_FAMILY(optimizer_lowerings, table)

}  // namespace fourlane::onnx
