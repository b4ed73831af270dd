// The softmax family, against float64, within the errors that docs/core-operators.md allows.
#include <algorithm>
#include <cmath>

#include "tests/support/kernel_sets.h"
#include "tests/support/softmax_reference.h"

namespace fourlane::test {
namespace {

using kernels::AxisView;
using kernels::KernelSet;
using kernels::SoftmaxGrad;

void check_forward(const KernelSet& set, const AxisView& view, const Floats& values) {
  const Doubles logs = log_softmax_of(view, to_doubles(values));
  const Guarded x(values);
  const Guarded y(x.size());
  set.softmax(view, false, x.data(), y.data());
  CHECK_CLOSE(y, exp_of(logs), {1e-37, 1e-5});
  set.softmax(view, true, x.data(), y.data());
  CHECK_CLOSE(y, logs, {1e-6, 1e-5});

  const Guarded peaks(view.outer * view.inner);
  const Guarded log_totals(peaks.size());
  full_only(set).log_sum_exp(view, x.data(), peaks.data(), log_totals.data());
  for_each_element(view,
                   [&](size_t i, size_t line) { y[i] = x[i] - peaks[line] - log_totals[line]; });
  CHECK_CLOSE(y, logs, {1e-6, 1e-5});

  for (const bool logarithm : {false, true}) {
    const Guarded in_place(values);
    set.softmax(view, logarithm, x.data(), y.data());
    set.softmax(view, logarithm, in_place.data(), in_place.data());
    CHECK_CLOSE(in_place, to_doubles(y));
  }
}

TEST_CASE("softmax and log-softmax along rows and across columns") {
  for_each_set_and_view([](const KernelSet& set, const AxisView& view) {
    check_forward(set, view, random_floats(size_of(view), 1, -40, 40));
  });
}

TEST_CASE("a mask or a NaN in a softmax touches only its own line") {
  for_each_set_and_view([](const KernelSet& set, const AxisView& view) {
    Floats x = random_floats(size_of(view), 2, -5, 5);
    for_each_element(view, [&](size_t i, size_t line) {
      const size_t position = i / view.inner % view.length;
      const bool is_chosen = position == line % view.length;
      const size_t kind = (line + view.length) % 5;
      if (kind == 0 || (kind == 1 && is_chosen)) x[i] = -infinity;
      if (kind == 2 && is_chosen) x[i] = not_a_number;
      if (kind == 3 && is_chosen) x[i] = infinity;
    });
    check_forward(set, view, x);
  });
}

TEST_CASE("softmax keeps its accuracy at any length and magnitude") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const AxisView view : {AxisView{1, 200000, 1}, AxisView{1, 100000, 2}}) {
      Floats x(200000, -17);
      x[0] = x[1] = 0;
      check_forward(set, view, x);
    }
    check_forward(set, {3, 2, 1}, {1e8, 1e8, 3e38f, 1e38f, 0, -200});
  });
}

TEST_CASE("the log-probability of an almost certain class keeps its digits") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const AxisView view : {AxisView{2, 2, 1}, AxisView{1, 2, 2}}) {
      const Floats x{0, -30, -60, 0};
      const Guarded y(4);
      set.softmax(view, true, x.data(), y.data());
      CHECK_CLOSE({y.data(), 1}, {-std::exp(view.inner == 1 ? -30.0 : -60.0)}, {0, 1e-6});
    }
  });
}

Doubles gradient_of(const AxisView& view, SoftmaxGrad kind, const Doubles& p, const Floats& dy) {
  Doubles sums(view.outer * view.inner);
  for_each_element(view, [&](size_t i, size_t line) {
    sums[line] += dy[i] * (kind == SoftmaxGrad::full ? p[i] : 1);
  });
  Doubles dx(p.size());
  for_each_element(view, [&](size_t i, size_t line) {
    dx[i] = kind == SoftmaxGrad::full       ? p[i] * (dy[i] - sums[line])
            : kind == SoftmaxGrad::diagonal ? dy[i] * p[i] * (1 - p[i])
                                            : dy[i] - p[i] * sums[line];
  });
  return dx;
}

TEST_CASE("the softmax gradients, from the input and from the output") {
  for_each_set_and_view([](const KernelSet& set, const AxisView& view) {
    const Floats x = random_floats(size_of(view), 3, -6, 6);
    const Floats dy = random_floats(x.size(), 4);
    const Doubles logs = log_softmax_of(view, to_doubles(x));
    const Doubles p = exp_of(logs);
    for (const auto kind : {SoftmaxGrad::full, SoftmaxGrad::diagonal, SoftmaxGrad::of_logarithm}) {
      const Doubles& output = kind == SoftmaxGrad::of_logarithm ? logs : p;
      const Doubles expected = gradient_of(view, kind, p, dy);
      for (const bool from_output : {false, true}) {
        const Guarded in_place(from_output ? Floats(output.begin(), output.end()) : x);
        full_only(set).softmax_grad(view, kind, from_output, in_place.data(), Guarded(dy).data(),
                                    in_place.data());
        CHECK_CLOSE(in_place, expected, {1e-6, 1e-5});
      }
    }
  });
}

TEST_CASE("the cross-entropy gradient is exactly 0 at an ignored position, whatever is there") {
  for_each_set_and_view([](const KernelSet& set, const AxisView& view) {
    Floats x = random_floats(size_of(view), 5, -6, 6);
    const Guarded factors(random_floats(view.outer * view.inner, 6));
    const Guarded<int32_t> classes(factors.size());
    for (size_t line = 0; line < classes.size(); ++line) {
      classes[line] = line % 3 == 1 ? -1 : static_cast<int32_t>((line * 7 + 3) % view.length);
    }
    Doubles expected = exp_of(log_softmax_of(view, to_doubles(x)));
    for_each_element(view, [&](size_t i, size_t line) {
      const bool is_class = static_cast<int32_t>(i / view.inner % view.length) == classes[line];
      expected[i] = classes[line] < 0 ? 0 : factors[line] * (expected[i] - (is_class ? 1 : 0));
      if (classes[line] < 0) x[i] = not_a_number;
    });
    const Guarded dx(x.size());
    full_only(set).cross_entropy_grad(view, Guarded(x).data(), classes.data(), factors.data(),
                                      dx.data());
    CHECK_CLOSE(dx, expected, {1e-6, 1e-5});
    for_each_element(view, [&](size_t i, size_t line) {
      if (classes[line] < 0) REQUIRE_EQ(dx[i], 0);
    });
  });
}

TEST_CASE("the cross-entropy gradient of an almost certain class keeps its digits") {
  for_each_kernel_set([](const KernelSet& set) {
    for (const AxisView view : {AxisView{2, 2, 1}, AxisView{1, 2, 2}}) {
      const Floats x{20, 0, 0, 20};
      const int32_t classes[] = {0, 1};
      const Floats factors{1, 1};
      const Guarded dx(4);
      full_only(set).cross_entropy_grad(view, x.data(), classes, factors.data(), dx.data());
      const double p = std::exp(-20.0);
      CHECK_CLOSE(dx, {-p, p, p, -p}, {0, 1e-6});
    }
  });
}

void check_quantized(const KernelSet& set, bool logarithm, const kernels::QuantizedSoftmax& op) {
  const Floats random = random_floats(size_of(op.view), 7, 0, 255.9f);
  const Guarded quantized(std::vector<uint8_t>(random.begin(), random.end()));
  const auto value = [&](size_t i) {
    return op.is_signed ? static_cast<int8_t>(quantized[i]) : int{quantized[i]};
  };
  Doubles dequantized(quantized.size());
  for (size_t i = 0; i < dequantized.size(); ++i)
    dequantized[i] = value(i) * double{op.input_scale};
  const Doubles logs = log_softmax_of(op.view, dequantized);

  const Guarded scratch(op.view.length * std::min(op.view.inner, kernels::max_strip_width));
  const auto kernel =
      logarithm ? kernels::full_only(set).quantized_log_softmax : set.quantized_softmax;
  kernel(op, quantized.data(), scratch.data(), quantized.data());
  const double lowest = op.is_signed ? -128 : 0;
  const double near_tie = std::max(0.01, 1e-6 / op.output_scale);
  double worst = 0;
  for (size_t i = 0; i < logs.size(); ++i) {
    const double exact =
        (logarithm ? logs[i] : std::exp(logs[i])) / op.output_scale + op.output_zero_point;
    worst = std::max(worst, std::abs(value(i) - std::clamp(exact, lowest, lowest + 255)));
  }
  CHECK_LE(worst, 0.5 + near_tie);
}

TEST_CASE("quantized softmax and log-softmax give the nearest quantized value") {
  for_each_set_and_view([](const KernelSet& set, const AxisView& view) {
    check_quantized(set, /*logarithm=*/false, {view, false, 0.1f, 1.0f / 256, 0});
    check_quantized(set, /*logarithm=*/false, {view, true, 1e-8f, 1.0f / 1000, -5});
    check_quantized(set, /*logarithm=*/false, {view, true, 3e38f, 1.0f / 255, -128});
    check_quantized(set, /*logarithm=*/true, {view, false, 0.1f, 1.0f / 16, 255});
    check_quantized(set, /*logarithm=*/true, {view, true, 0.02f, 0.05f, 100});
  });
}

}  // namespace
}  // namespace fourlane::test
