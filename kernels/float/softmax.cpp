#include "kernels/common/softmax.h"

#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

template <class Lines>
[[gnu::noinline]] auto peaks_of(const Lines lines, const float* x) {
  return lines.max([&](Place at) { return load(x, at); });
}

template <class Lines>
[[gnu::always_inline]] inline void normalize(const Lines lines, const float* x, float* y) {
  const auto peak = peaks_of(lines, x);
  const auto total = lines.sum([&](Place at) {
    const Floats e = exp_of_nonpositive(load(x, at) - peak[at]);
    store(y, at, e);
    return e;
  });
  const auto scale = total.map([](Floats sum) { return 1.0f / sum; });
  lines.each([&](Place at) { store(y, at, load(y, at) * scale[at]); });
}

// Writes whichever of the results are wanted.
template <class Lines>
[[gnu::noinline]] void log_softmax_lines(const Lines lines, const float* x, float* y, float* peaks,
                                         float* log_totals) {
  const auto peak = peaks_of(lines, x);
  const auto shifted = [&](Place at) { return load(x, at) - peak[at]; };
  const auto log_total = log_of_total(lines, shifted);
  if (y != nullptr) return lines.each([&](Place at) { store(y, at, shifted(at) - log_total[at]); });
  peak.store_to(peaks);
  log_total.store_to(log_totals);
}

}  // namespace

[[gnu::noinline]] void softmax_lines(Row lines, const float* x, float* y) {
  normalize(lines, x, y);
}

[[gnu::noinline]] void softmax_lines(Strip lines, const float* x, float* y) {
  normalize(lines, x, y);
}

void softmax(const AxisView& view, bool logarithm, const float* x, float* y) {
  for_each_lines(view, [&](auto lines, size_t start, size_t /*first_line*/) {
    if (!logarithm) return softmax_lines(lines, x + start, y + start);
    log_softmax_lines(lines, x + start, y + start, nullptr, nullptr);
  });
}

void log_sum_exp(const AxisView& view, const float* x, float* peaks, float* log_totals) {
  for_each_lines(view, [&](auto lines, size_t start, size_t first_line) {
    log_softmax_lines(lines, x + start, nullptr, peaks + first_line, log_totals + first_line);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
