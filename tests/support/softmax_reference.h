// Softmax in float64, and the shapes to try it on.
#pragma once

#include <functional>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {

inline size_t size_of(const kernels::AxisView& view) {
  return view.outer * view.length * view.inner;
}

// Calls visit(element, the position of its line in [outer, inner]).
void for_each_element(const kernels::AxisView& view,
                      const std::function<void(size_t, size_t)>& visit);

Doubles log_softmax_of(const kernels::AxisView& view, const Doubles& x);
Doubles exp_of(Doubles x);

// Rows and columns of every size around the vector, chunk and strip widths.
void for_each_set_and_view(
    const std::function<void(const kernels::KernelSet&, const kernels::AxisView&)>& check);

}  // namespace fourlane::test
