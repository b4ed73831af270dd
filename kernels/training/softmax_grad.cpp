#include "kernels/common/softmax.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

// `p` is the softmax, or with `p_is_logarithm` its logarithm.
template <class Lines>
[[gnu::noinline]] void gradient_lines(const Lines lines, SoftmaxGrad kind, bool p_is_logarithm,
                                      const float* p, const float* dy, float* dx) {
  if (kind == SoftmaxGrad::diagonal) {
    lines.each([&](Place at) { store(dx, at, load(dy, at) * load(p, at) * (1.0f - load(p, at))); });
  } else if (kind == SoftmaxGrad::full) {
    const auto mean = lines.sum([&](Place at) { return load(p, at) * load(dy, at); });
    lines.each([&](Place at) { store(dx, at, load(p, at) * (load(dy, at) - mean[at])); });
  } else {
    const auto total = lines.sum([&](Place at) { return load(dy, at); });
    lines.each([&](Place at) {
      const Floats probability = p_is_logarithm ? exp(load(p, at)) : load(p, at);
      store(dx, at, load(dy, at) - probability * total[at]);
    });
  }
}

// p - 1 would cancel where the class is almost certain, so it is minus the sum of the other p.
template <class Lines>
[[gnu::noinline]] void cross_entropy_lines(const Lines lines, size_t stride, const float* x,
                                           const int32_t* classes, const float* factors,
                                           float* dx) {
  softmax_lines(lines, x, dx);
  float is_counted[max_strip_width];
  for (size_t i = 0; i < lines.width(); ++i) {
    is_counted[i] = classes[i] >= 0 ? 1 : 0;
    // A product, so that a NaN stays.
    if (classes[i] >= 0) dx[classes[i] * stride + i] *= 0;
  }
  float others[max_strip_width];
  lines.sum([&](Place at) { return load(dx, at); }).store_to(others);
  for (size_t i = 0; i < lines.width(); ++i) {
    if (classes[i] >= 0) dx[classes[i] * stride + i] = -others[i];
  }
  const auto factor = lines.per_line(factors);
  const auto counted = lines.per_line(is_counted);
  lines.each(
      [&](Place at) { store(dx, at, zero_where(counted[at] == 0.0f, load(dx, at) * factor[at])); });
}

}  // namespace

void softmax_grad(const AxisView& view, SoftmaxGrad kind, bool given_is_output, const float* given,
                  const float* dy, float* dx) {
  for_each_lines(view, [&](auto lines, size_t start, size_t /*first_line*/) {
    if (!given_is_output) softmax_lines(lines, given + start, dx + start);
    gradient_lines(lines, kind, given_is_output, (given_is_output ? given : dx) + start, dy + start,
                   dx + start);
  });
}

void cross_entropy_grad(const AxisView& view, const float* x, const int32_t* classes,
                        const float* factors, float* dx) {
  for_each_lines(view, [&](auto lines, size_t start, size_t first_line) {
    cross_entropy_lines(lines, view.inner, x + start, classes + first_line, factors + first_line,
                        dx + start);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
