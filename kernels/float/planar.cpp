// Windows over planar data: each lane is another position, so one channel fills a vector.
#include "kernels/common/math.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {
namespace {

constexpr size_t vectors = planar_run(panel_width) / lanes;

template <bool IsWeighted>
[[gnu::noinline]] void fold_runs(const PlanarFilter& filter, const float* x, float* y,
                                 size_t count) {
  for (const float* const end = y + count; y != end; x += vectors * lanes, y += vectors * lanes) {
    Floats results[vectors];
    for (Floats& result : results) result = IsWeighted ? filter.bias : -infinity;
    for (const PlanarTap& tap : filter.taps) {
      const float* const from = x + tap.offset;
      if constexpr (IsWeighted) {
        const Floats weight = filter.weights[tap.weight];
        for (size_t v = 0; v < vectors; ++v)
          results[v] = mul_add(load(from + v * lanes), weight, results[v]);
      } else {
        for (size_t v = 0; v < vectors; ++v)
          results[v] = max_or_nan(results[v], load(from + v * lanes));
      }
    }
    const Floats low = filter.clamp.low;
    const Floats high = filter.clamp.high;
    for (size_t v = 0; v < vectors; ++v)
      store(y + v * lanes, IsWeighted ? clamp(results[v], low, high) : results[v]);
  }
}

}  // namespace

void fold_taps(const PlanarFilter& filter, const float* x, float* y, size_t count) {
  if (filter.weights != nullptr) return fold_runs<true>(filter, x, y, count);
  fold_runs<false>(filter, x, y, count);
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
