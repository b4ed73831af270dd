#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using namespace kernels;

void check_cell(const KernelSet& set, const Floats& pre_activations, bool has_peepholes) {
  const size_t size = pre_activations.size() / 4;
  INFO("size ", size, ", peepholes ", has_peepholes);
  const Guarded gates(pre_activations);
  const Guarded peepholes(random_floats(3 * size, 2)), cell(random_floats(size, 3));
  const Guarded hidden(size);
  Doubles cells, hiddens;
  for (size_t i = 0; i < size; ++i) {
    const auto gate = [&](size_t which, double state) {
      const double peek = has_peepholes ? peepholes[which * size + i] * state : 0;
      return 1 / (1 + std::exp(-gates[which * size + i] - peek));
    };
    const double before = cell[i];
    const double after =
        gate(2, before) * before + gate(0, before) * std::tanh(double{gates[3 * size + i]});
    cells.push_back(after);
    hiddens.push_back(gate(1, after) * std::tanh(after));
  }
  set.lstm_cell(size, gates.data(), has_peepholes ? peepholes.data() : nullptr, cell.data(),
                hidden.data());
  CHECK_CLOSE(cell, cells, {6e-7});
  CHECK_CLOSE(hidden, hiddens, {6e-7});
}

TEST_CASE("lstm_cell matches float64 at every size, and where its gates saturate") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const bool has_peepholes : {false, true}) {
      for (const size_t size : edge_lengths) {
        check_cell(set, random_floats(4 * size, 1, -4, 4), has_peepholes);
      }
      check_cell(set, random_floats(400, 1, -200, 200), has_peepholes);
      check_cell(set, {infinity, 0, infinity, 0, -infinity, not_a_number, -infinity, 0},
                 has_peepholes);
    }
  });
}

}  // namespace
}  // namespace fourlane::test
