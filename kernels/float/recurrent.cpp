#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void lstm_cell(size_t size, const float* gates, const float* peepholes, float* cell,
               float* hidden) {
  enum Gate : uint8_t { input, output, forget, candidate };
  for (size_t i = 0; i < size; i += lanes) {
    const size_t count = std::min(lanes, size - i);
    const auto gate = [&](Gate which, Floats state) {
      const Floats sum = load(gates + which * size + i, count);
      if (peepholes == nullptr) return sigmoid(sum);
      return sigmoid(mul_add(load(peepholes + which * size + i, count), state, sum));
    };
    const Floats before = load(cell + i, count);
    const Floats candidate_state = tanh(load(gates + candidate * size + i, count));
    const Floats after =
        mul_add(gate(forget, before), before, gate(input, before) * candidate_state);
    store(cell + i, after, count);
    store(hidden + i, gate(output, after) * tanh(after), count);
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
