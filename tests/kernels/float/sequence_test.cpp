#include <cmath>

#include "tests/support/kernel_sets.h"

namespace fourlane::test {
namespace {

using kernels::SequenceMode;
using Rows = std::vector<int32_t>;

constexpr float pad = 7;

// The row that a mode takes, or -1 if it takes them all.
int32_t chosen_row(SequenceMode mode, const Floats& x, size_t width, size_t column, int32_t begin,
                   int32_t end) {
  if (mode == SequenceMode::first) return begin;
  if (mode == SequenceMode::last) return end - 1;
  if (mode != SequenceMode::max) return -1;
  int32_t best = begin;
  for (int32_t row = begin; row < end && !std::isnan(x[best * width + column]); ++row) {
    if (!(x[row * width + column] <= x[best * width + column])) best = row;
  }
  return best;
}

void check_pooling(const kernels::KernelSet& set, SequenceMode mode, const Rows& offsets,
                   size_t width, const Floats& x, double absolute) {
  const size_t count = offsets.size() - 1;
  const Floats dy = random_floats(count * width, 2);
  Doubles y(dy.size(), pad);
  Doubles dx(x.size());
  Rows winners(dy.size(), -1);
  for (size_t i = 0; i < y.size(); ++i) {
    const int32_t begin = offsets[i / width];
    const int32_t end = offsets[i / width + 1];
    if (begin == end) continue;
    const double n = end - begin;
    const double divisor = mode == SequenceMode::average ? n
                           : mode == SequenceMode::sqrt  ? std::sqrt(n)
                                                         : 1;
    winners[i] = chosen_row(mode, x, width, i % width, begin, end);
    y[i] = 0;
    for (int32_t row = begin; row < end; ++row) {
      if (winners[i] >= 0 && row != winners[i]) continue;
      y[i] += x[row * width + i % width] / divisor;
      dx[row * width + i % width] = dy[i] / divisor;
    }
  }

  const Guarded table(offsets);
  const kernels::Sequences sequences{mode, count, width, table.data()};
  const Guarded pooled(y.size());
  const Guarded<int32_t> max_rows(y.size());
  full_only(set).sequence_pool(sequences, pad, Guarded(x).data(), pooled.data(), max_rows.data());
  CHECK_CLOSE(pooled, y, mode < SequenceMode::first ? Tolerance{absolute, 1e-6} : Tolerance{});
  if (mode == SequenceMode::max) CHECK(Rows(max_rows.begin(), max_rows.end()) == winners);
  const Guarded gradient(x.size());
  full_only(set).sequence_pool_grad(sequences, Guarded(dy).data(), max_rows.data(),
                                    gradient.data());
  CHECK_CLOSE(gradient, dx, {0, 2e-7});
}

TEST_CASE("the six sequence poolings and their gradients") {
  const Rows offsets{0, 0, 1, 4, 4, 37, 107};
  std::vector<size_t> widths(std::begin(edge_lengths), std::end(edge_lengths));
  widths.push_back(kernels::max_strip_width + 1);
  for_each_kernel_set([&](const kernels::KernelSet& set) {
    for (const size_t width : widths) {
      for (int mode = 0; mode <= static_cast<int>(SequenceMode::max); ++mode) {
        INFO("mode ", mode, ", width ", width);
        check_pooling(set, static_cast<SequenceMode>(mode), offsets, width,
                      random_floats(107 * width, 1), 1e-5);
      }
    }
  });
}

TEST_CASE("the earliest row wins a tie for the maximum, and NaN beats every number") {
  const float special[] = {-infinity, 0, -0.0f, not_a_number, infinity};
  Floats x = random_floats(size_t{3} * 200, 3, 0, 4.99f);
  for (float& each : x) each = special[static_cast<size_t>(each)];
  for_each_kernel_set([&](const kernels::KernelSet& set) {
    check_pooling(set, SequenceMode::max, {0, 3}, 200, x, 0);
  });
}

TEST_CASE("a pooled sum neither drifts nor overflows on the way") {
  for_each_kernel_set([](const kernels::KernelSet& set) {
    for (const size_t width : {1, 3}) {
      check_pooling(set, SequenceMode::sum, {0, 100000}, width, Floats(100000 * width, 0.1f), 0);
      check_pooling(set, SequenceMode::average, {0, 3}, width, Floats(3 * width, 3e38f), 0);
    }
  });
}

}  // namespace
}  // namespace fourlane::test
