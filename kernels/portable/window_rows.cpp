#include "kernels/portable/window_rows.h"

#include <algorithm>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

void copy_window_rows(const MatrixCopy& copy) {
  constexpr size_t lanes = lanes_of<float>;
  const size_t columns = copy.columns;
  if (copy.from.column_stride != 2 * sizeof(float) || copy.to.column_stride != sizeof(float) ||
      columns < lanes)
    return copy_items(copy);
  for (size_t row = 0; row < copy.rows; ++row) {
    const auto* const from = reinterpret_cast<const float*>(copy.from.at(row, 0));
    auto* const to = reinterpret_cast<float*>(copy.to.at(row, 0));
    // No load passes the last float that it takes.
    const auto take = [&](size_t i) {
      const float* const pairs = from + 2 * i;
      store(to + i,
            __builtin_shufflevector(load<float>(pairs), load<float>(pairs + 3), 0, 2, 5, 7));
    };
    for (size_t i = 0; i + lanes < columns; i += lanes) take(i);
    take(columns - lanes);
  }
}

template <class Real>
void keep_maxima(IndexedRun run, const Real* x, Real* peaks, IndexOf<Real>* indices) {
  using Index = IndexOf<Real>;
  constexpr size_t lanes = lanes_of<Real>;
  const auto index_at = [&](size_t i) {
    const size_t index = run.first_index + i * run.index_step;
    return static_cast<Index>(index);
  };
  // For scalars and vectors alike.
  const auto keep = [&]<class Reals, class Indices>(size_t i, Reals value, Indices own_index) {
    Reals peak;
    Indices index;
    std::memcpy(&peak, peaks + i, sizeof(peak));
    std::memcpy(&index, indices + i, sizeof(index));
    // NOLINTNEXTLINE(misc-redundant-expression)
    const auto stays = (index >= 0) & ((value <= peak) | (peak != peak));
    store(peaks + i, stays ? peak : value);
    store(indices + i, stays ? index : own_index);
  };
  if (run.count < lanes) {
    for (size_t i = 0; i < run.count; ++i) keep(i, x[i * run.stride], index_at(i));
    return;
  }
  Vector<Index> lane_steps{};
  for (size_t lane = 0; lane < lanes; ++lane) {
    const size_t step = lane * run.index_step;
    lane_steps[lane] = static_cast<Index>(step);
  }
  for (size_t next = 0; next < run.count; next += lanes) {
    // The last vector overlaps the one before it, where it changes nothing.
    const size_t i = std::min(next, run.count - lanes);
    Vector<Real> values{};
    for (size_t lane = 0; lane < lanes; ++lane) values[lane] = x[(i + lane) * run.stride];
    keep(i, values, index_at(i) + lane_steps);
  }
}

template void keep_maxima(IndexedRun, const float*, float*, int32_t*);
template void keep_maxima(IndexedRun, const double*, double*, int64_t*);

}  // namespace fourlane::kernels::portable
