#include "tests/support/softmax_reference.h"

#include <algorithm>
#include <cmath>

namespace fourlane::test {

using kernels::AxisView;

void for_each_element(const AxisView& view, const std::function<void(size_t, size_t)>& visit) {
  for (size_t i = 0; i < size_of(view); ++i) {
    visit(i, i / (view.length * view.inner) * view.inner + i % view.inner);
  }
}

Doubles log_softmax_of(const AxisView& view, const Doubles& x) {
  Doubles peaks(view.outer * view.inner, -infinity);
  Doubles totals(peaks.size());
  Doubles y(x.size());
  for_each_element(view, [&](size_t i, size_t line) { peaks[line] = std::max(peaks[line], x[i]); });
  for_each_element(view,
                   [&](size_t i, size_t line) { totals[line] += std::exp(x[i] - peaks[line]); });
  for_each_element(
      view, [&](size_t i, size_t line) { y[i] = x[i] - peaks[line] - std::log(totals[line]); });
  return y;
}

Doubles exp_of(Doubles x) {
  for (double& each : x) each = std::exp(each);
  return x;
}

void for_each_set_and_view(
    const std::function<void(const kernels::KernelSet&, const AxisView&)>& check) {
  constexpr size_t strip = kernels::max_strip_width;
  std::vector<AxisView> views{{2, 255, 1}, {2, 257, 1},   {2, 513, 1},       {1, 33, 9},
                              {1, 65, 5},  {2, 3, strip}, {1, 2, strip - 1}, {2, 3, strip + 1}};
  for (const size_t length : edge_lengths) {
    if (length > 0) views.push_back({5, length, 1});
    views.push_back({2, 3, length});
  }
  for_each_kernel_set([&](const kernels::KernelSet& set) {
    for (const AxisView& view : views) {
      INFO("view: ", view.outer, " x ", view.length, " x ", view.inner);
      check(set, view);
    }
  });
}

}  // namespace fourlane::test
