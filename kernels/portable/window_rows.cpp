#include "kernels/portable/window_rows.h"

#include <bit>
#include <cmath>
#include <type_traits>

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
void keep_maxima(IndexedRun run, const Real* x, Real* peaks, int64_t* indices) {
  using Bits = std::conditional_t<sizeof(Real) == sizeof(int32_t), int32_t, int64_t>;
  for (size_t i = 0; i < run.count; ++i) {
    const Real value = x[i * run.stride];
    const Real peak = peaks[i];
    const int64_t index = indices[i];
    const size_t own_index = run.first_index + i * run.index_step;
    // It chooses by a mask, since a branch would be mispredicted.
    const int wins = -(int{index < 0} | (int{!(value <= peak)} & int{!std::isnan(peak)}));
    const Bits bits = (std::bit_cast<Bits>(value) & wins) | (std::bit_cast<Bits>(peak) & ~wins);
    peaks[i] = std::bit_cast<Real>(bits);
    indices[i] = (static_cast<int64_t>(own_index) & wins) | (index & ~wins);
  }
}

template void keep_maxima(IndexedRun, const float*, float*, int64_t*);
template void keep_maxima(IndexedRun, const double*, double*, int64_t*);

}  // namespace fourlane::kernels::portable
