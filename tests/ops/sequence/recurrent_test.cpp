#include <cmath>

#include "tests/support/models.h"

namespace fourlane::test {
namespace {

constexpr size_t steps = 4, batch = 3, depth = 2, size = 5, directions = 2;
constexpr size_t lengths[batch] = {4, 1, 3};

const std::string every_input =
    "float32[4,3,2] float32[2,20,2] float32[2,20,5] float32[2,40] int32[3]:4,1,3 float32[2,3,5] "
    "float32[2,3,5]~2 float32[2,15]";

struct Results {
  Doubles y, hidden, cell;
};

Results reference_lstm() {
  std::vector<Doubles> inputs;
  for (const std::string& text : split(every_input, " ")) {
    inputs.push_back(text[0] == 'f' ? to_doubles(parse_tensor(text).elements<float>()) : Doubles());
  }
  const Doubles &x = inputs[0], &w = inputs[1], &r = inputs[2], &bias = inputs[3];
  Results results{Doubles(steps * directions * batch * size), inputs[5], inputs[6]};
  const auto sigmoid = [](double sum) { return 1 / (1 + std::exp(-sum)); };
  for (size_t sequence = 0; sequence < directions * batch; ++sequence) {
    const size_t d = sequence / batch;
    const size_t n = sequence % batch;
    double* const h = &results.hidden[sequence * size];
    double* const c = &results.cell[sequence * size];
    const double* const peepholes = &inputs[7][d * 3 * size];
    for (size_t step = 0; step < lengths[n]; ++step) {
      const size_t time = d == 0 ? step : lengths[n] - 1 - step;
      Doubles gates;
      for (size_t g = 0; g < 4 * size; ++g) {
        const size_t row = d * 4 * size + g;
        double sum = bias[d * 8 * size + g] + bias[d * 8 * size + 4 * size + g];
        for (size_t k = 0; k < depth; ++k)
          sum += w[row * depth + k] * x[(time * batch + n) * depth + k];
        for (size_t k = 0; k < size; ++k) sum += r[row * size + k] * h[k];
        gates.push_back(sum);
      }
      for (size_t i = 0; i < size; ++i) {
        const auto gate = [&](size_t which) {
          return sigmoid(gates[which * size + i] + peepholes[which * size + i] * c[i]);
        };
        c[i] = gate(2) * c[i] + gate(0) * std::tanh(gates[3 * size + i]);
        h[i] = gate(1) * std::tanh(c[i]);
        results.y[(time * directions * batch + sequence) * size + i] = h[i];
      }
    }
  }
  return results;
}

TEST_CASE("a bidirectional LSTM with every input matches its definition") {
  const Results expected = reference_lstm();
  const std::string lstm = " = LSTM " + every_input + " hidden_size=5 direction=bidirectional";
  check_close("y h c" + lstm, {4, 2, 3, 5}, expected.y, {3e-6}, 0);
  check_close("y h c" + lstm, {2, 3, 5}, expected.hidden, {3e-6}, 1);
  check_close("_ _ c" + lstm, {2, 3, 5}, expected.cell, {3e-6});
}

TEST_CASE("LSTM with layout=1 has the batch first") {
  const Results expected = reference_lstm();
  const std::string model = R"(
      x = Transpose float32[4,3,2] perm=[1,0,2]
      h0 = Transpose float32[2,3,5] perm=[1,0,2]
      c0 = Transpose float32[2,3,5]~2 perm=[1,0,2]
      y h = LSTM x float32[2,20,2] float32[2,20,5] float32[2,40] int32[3]:4,1,3 h0 c0 )"
                            R"(float32[2,15] hidden_size=5 direction=bidirectional layout=1
      time_first = Transpose y perm=[1,2,0,3]
      last = Transpose h perm=[1,0,2]
      return time_first last)";
  check_close(model, {4, 2, 3, 5}, expected.y, {3e-6}, 0);
  check_close(model, {2, 3, 5}, expected.hidden, {3e-6}, 1);
}

TEST_CASE("LSTM starts from zeros, and can run in reverse") {
  // The gates are wide open, so the cell sums tanh(x).
  const std::string lstm =
      "LSTM float32[2,1,2]:1,50,1,0 float32[1,4,2]:50,0,50,0,50,0,0,1 float32[1,4,1]:0,0,0,0";
  check_close(lstm, {2, 1, 1, 1}, {std::tanh(1), std::tanh(1)}, {1e-6});
  check_close(lstm + " direction=reverse", {2, 1, 1, 1}, {std::tanh(1), 0}, {1e-6});
}

TEST_CASE("LSTM takes empty sequences, and refuses what does not fit") {
  const std::string weights = " float32[1,4,2] float32[1,4,1]";
  check_gives("y h = LSTM float32[0,1,2]" + weights, "float32[0,1,1,1] float32[1,1,1]:0");
  check_gives("LSTM float32[2,1,2]" + weights + " _ int32[1]:0", "float32[2,1,1,1]:0,0");
  check_gives("_ h = LSTM float32[0,1,2]" + weights + " _ int32[1]:0 float32[1,1,1]:5",
              "float32[1,1,1]:0");
  check_fails("LSTM float32[2,1,2]" + weights + " _ int32[1]:3", "badIndex...length 3");
  check_fails("LSTM float32[2,1,3]" + weights, "badShape...axis 2 of W must have size 3, but has");
}

TEST_CASE("each activation takes the next alpha and beta that it needs") {
  const std::string weights =
      " float32[1,1,1]:-3 float32[2,1,1]:1,1 float32[2,1,1]:0,0 direction=bidirectional ";
  check_gives("RNN" + weights +
                  "activations=(LeakyRelu,Affine) activation_alpha=[0.5,2] activation_beta=[1.0]",
              "float32[1,2,1,1]:-1.5,-5");
  check_gives("RNN" + weights + "activations=(Affine,Softsign) clip=1.0",
              "float32[1,2,1,1]:-1,-0.5");
  check_close("RNN" + weights +
                  "activations=(ScaledTanh,Tanh) activation_alpha=[2.0] activation_beta=[0.25]",
              {1, 2, 1, 1}, {2 * std::tanh(-0.75), std::tanh(-3)}, {1e-6});
  check_fails("RNN" + weights + "activations=(Tanh,Swish)", "unsupported...swish");
  check_fails("RNN" + weights + "activations=(Tanh)", "badAttribute...2 activations");
}

// For one sequence of four steps with two features, from a state of zeros.
Doubles reference_gru(const std::string& inputs, size_t hidden, bool resets_after_product) {
  std::vector<Doubles> given;
  for (const std::string& text : split(inputs, " "))
    given.push_back(to_doubles(parse_tensor(text).elements<float>()));
  const Doubles &x = given[0], &w = given[1], &r = given[2], &bias = given[3];
  Doubles h(hidden);
  for (size_t time = 0; time < steps; ++time) {
    const auto from_input = [&](size_t row) {
      return bias[row] + w[row * depth] * x[time * depth] +
             w[row * depth + 1] * x[time * depth + 1];
    };
    const auto from_state = [&](size_t row, const Doubles& state) {
      double sum = bias[3 * hidden + row];
      for (size_t k = 0; k < hidden; ++k) sum += r[row * hidden + k] * state[k];
      return sum;
    };
    const auto gate = [&](size_t row) {
      return 1 / (1 + std::exp(-from_input(row) - from_state(row, h)));
    };
    Doubles reset, next;
    for (size_t i = 0; i < hidden; ++i) reset.push_back(gate(hidden + i) * h[i]);
    for (size_t i = 0; i < hidden; ++i) {
      const size_t row = 2 * hidden + i;
      const double state_term =
          resets_after_product ? gate(hidden + i) * from_state(row, h) : from_state(row, reset);
      next.push_back((1 - gate(i)) * std::tanh(from_input(row) + state_term) + gate(i) * h[i]);
    }
    h = next;
  }
  return h;
}

TEST_CASE("a GRU matches its definition, wherever in a panel its candidate starts") {
  for (const size_t hidden : {3, 8, 11}) {
    const std::string rows = std::to_string(3 * hidden);
    const std::string inputs = "float32[4,1,2] float32[1," + rows + ",2] float32[1," + rows + "," +
                               std::to_string(hidden) + "] float32[1," +
                               std::to_string(6 * hidden) + "]";
    check_close("_ h = GRU " + inputs, {1, 1, hidden}, reference_gru(inputs, hidden, false),
                {3e-6});
    check_close("_ h = GRU " + inputs + " linear_before_reset=1", {1, 1, hidden},
                reference_gru(inputs, hidden, true), {3e-6});
  }
}

TEST_CASE("a GRU resets its state before or after the product") {
  // Both gates are half open, and the candidate's recurrent bias is 4.
  const std::string gru =
      "GRU float32[1,1,1]:0 float32[1,3,1]:0,0,0 float32[1,3,1]:0,0,1 float32[1,6]:0,0,0,0,0,4 _ "
      "float32[1,1,1]:2 activations=(Sigmoid,Relu)";
  check_gives(gru, "float32[1,1,1,1]:3.5");
  check_gives(gru + " linear_before_reset=1", "float32[1,1,1,1]:2.5");
}

}  // namespace
}  // namespace fourlane::test
