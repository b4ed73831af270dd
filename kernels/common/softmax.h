// What the softmax kernels share. Subtracting the maximum first keeps exp() from overflowing. The
// maximum may miss a NaN, but the sum does not, and through it the NaN reaches the whole line.
#pragma once

#include "kernels/common/lines.h"

namespace fourlane::kernels::FOURLANE_TARGET {

// y may be x.
void softmax_lines(Row lines, const float* x, float* y);
void softmax_lines(Strip lines, const float* x, float* y);

// ln(sum(exp(shifted))), where the largest of shifted(at) is 0. Each maximum adds exp(0) = 1, and
// those are counted apart. In a sum with them the small terms would lose digits, and when one class
// is almost certain, those digits are the whole result.
template <class Lines, class Shifted>
[[gnu::always_inline]] inline auto log_of_total(const Lines& lines, Shifted shifted) {
  typename Lines::Counter maxima(lines);
  const auto others = lines.sum([&](Place at) {
    const Floats below = shifted(at);
    const Mask is_maximum = below == 0.0f;
    maxima.count(at, is_maximum);
    return zero_where(is_maximum, exp_of_nonpositive(below));
  });
  return others.map(maxima.totals(),
                    [](Floats sum, Floats count) { return log1p(count - 1.0f + sum); });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
