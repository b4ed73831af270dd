#include <cmath>
#include <cstring>

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

double divisor_of(SequenceMode mode, size_t rows) {
  const auto count = static_cast<double>(rows);
  return mode == SequenceMode::average ? count : mode == SequenceMode::sqrt ? std::sqrt(count) : 1;
}

void fill(float* to, size_t count, Floats value) {
  for_each_vector(count, [&](size_t i, size_t n) { store(to + i, value, n); });
}

// Pools `width` <= max_strip_width columns.
[[gnu::noinline]] void sum_strip(const float* x, size_t rows, size_t stride, size_t width,
                                 double divisor, float* y) {
  float sums[max_strip_width];
  if (stride == 1) {
    const double total = sum_row(rows, [&](size_t i, size_t n) { return load(x + i, n); });
    store(sums, static_cast<float>(total / divisor));
  } else {
    sum_columns(rows, width, divisor, sums,
                [&](size_t row, size_t i, size_t n) { return load(x + row * stride + i, n); });
  }
  for_each_vector(width, [&](size_t i, size_t n) {
    const Floats sum = load(sums + i);
    store(y + i, sum, n);
    if (!any(is_nan(sum - sum))) return;
    // A float32 sum can overflow on the way to a result that fits.
    for (size_t column = i; column < i + n; ++column) {
      double total = 0;
      for (size_t row = 0; row < rows; ++row) total += x[row * stride + column];
      y[column] = static_cast<float>(total / divisor);
    }
  });
}

// The earliest row wins a tie, and NaN beats every number.
[[gnu::noinline]] void max_strip(const float* x, size_t rows, size_t stride, size_t width,
                                 int32_t first_row, float* y, int32_t* max_rows) {
  float best[max_strip_width];
  float winners[max_strip_width];  // As the bits of integers.
  for_each_vector(width, [&](size_t i, size_t n) {
    store(best + i, load(x + i, n));
    store(winners + i, from_bits(first_row));
  });
  for (size_t row = 1; row < rows; ++row) {
    const Floats this_row = from_bits(first_row + static_cast<int32_t>(row));
    for_each_vector(width, [&](size_t i, size_t n) {
      const Floats value = load(x + row * stride + i, n);
      const Floats so_far = load(best + i);
      const Mask wins = (value > so_far) | (is_nan(value) & (so_far >= -infinity));
      store(best + i, select(wins, value, so_far));
      store(winners + i, select(wins, this_row, load(winners + i)));
    });
  }
  std::memcpy(y, best, width * sizeof(float));
  std::memcpy(max_rows, winners, width * sizeof(int32_t));
}

}  // namespace

void sequence_pool(const Sequences& sequences, float pad, const float* x, float* y,
                   int32_t* max_rows) {
  const auto [mode, count, width, offsets] = sequences;
  for (size_t b = 0; b < count; ++b, y += width) {
    const auto rows = static_cast<size_t>(offsets[b + 1] - offsets[b]);
    const float* first = x + offsets[b] * width;
    if (rows == 0) {
      fill(y, width, pad);
      if (mode == SequenceMode::max) std::fill_n(max_rows + b * width, width, -1);
    } else if (mode == SequenceMode::first || mode == SequenceMode::last) {
      copy_matrix(1, width, mode == SequenceMode::first ? first : first + (rows - 1) * width, 0, y,
                  0);
    } else {
      for (size_t i = 0; i < width; i += max_strip_width) {
        const size_t strip = std::min(max_strip_width, width - i);
        if (mode == SequenceMode::max) {
          max_strip(first + i, rows, width, strip, offsets[b], y + i, max_rows + b * width + i);
        } else {
          sum_strip(first + i, rows, width, strip, divisor_of(mode, rows), y + i);
        }
      }
    }
  }
}

void sequence_pool_grad(const Sequences& sequences, const float* dy, const int32_t* max_rows,
                        float* dx) {
  const auto [mode, count, width, offsets] = sequences;
  for (size_t b = 0; b < count; ++b, dy += width) {
    const auto rows = static_cast<size_t>(offsets[b + 1] - offsets[b]);
    float* first = dx + offsets[b] * width;
    if (rows == 0) continue;
    if (mode == SequenceMode::max) {
      fill(first, rows * width, 0.0f);
      for (size_t i = 0; i < width; ++i) dx[max_rows[b * width + i] * width + i] = dy[i];
    } else if (mode == SequenceMode::first || mode == SequenceMode::last) {
      fill(first, rows * width, 0.0f);
      copy_matrix(1, width, dy, 0, mode == SequenceMode::first ? first : first + (rows - 1) * width,
                  0);
    } else {
      const auto divisor = static_cast<float>(divisor_of(mode, rows));
      binary(Binary::divide, {1, width, 0, 0, 0, false, true}, dy, &divisor, first);
      copy_matrix(rows - 1, width, first, 0, first + width, width);
    }
  }
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
