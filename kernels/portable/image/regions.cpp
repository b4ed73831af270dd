#include "kernels/portable/image/regions.h"

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

template <bool TakesMax, class Reals>
Reals pooled(Reals total, Reals term) {
  if constexpr (TakesMax) {
    const auto is_nan = term != term;  // NOLINT(misc-redundant-expression)
    // With all of its bits set, a lane is NaN, and no later term is above it.
    return reinterpret_cast<Reals>(reinterpret_cast<decltype(is_nan)>(total < term ? term : total) |
                                   is_nan);
  } else {
    return total + term;
  }
}

// Pools `Count` vectors of channels, of which read(offset, v) gives one.
template <class Real, bool TakesMax, size_t Count, class Read>
[[gnu::always_inline]] inline auto pool_vectors(const Bin& bin, double initial, Read read) {
  std::array<Vector<Real>, Count> totals;
  totals.fill(splat(static_cast<Real>(initial)));
  for (const BinTap& row : bin.rows) {
    for (const BinTap& column : bin.columns) {
      const auto weight = static_cast<Real>(row.weight * column.weight);
      for (size_t v = 0; v < Count; ++v)
        totals[v] = pooled<TakesMax>(totals[v], read(row.offset + column.offset, v) * weight);
    }
  }
  return totals;
}

// Each lane takes a channel, wherever that lies, and spare lanes repeat the last.
template <class Real, class Sum, bool TakesMax>
void pool_strided(const Bin& bin, double initial, const Real* image, size_t first, Real* y) {
  constexpr size_t lanes = lanes_of<Sum>;
  for (; first < bin.channels; first += lanes) {
    size_t channels[lanes];
    const Real* from[lanes];
    for (size_t lane = 0; lane < lanes; ++lane) {
      channels[lane] = std::min(first + lane, bin.channels - 1);
      from[lane] = image + channels[lane] * bin.channel_stride;
    }
    const auto totals = pool_vectors<Sum, TakesMax, 1>(bin, initial, [&](size_t offset, size_t) {
      Vector<Sum> values{};
      for (size_t lane = 0; lane < lanes; ++lane) values[lane] = from[lane][offset];
      return values;
    });
    for (size_t lane = 0; lane < lanes; ++lane)
      y[channels[lane]] = static_cast<Real>(totals[0][lane]);
  }
}

}  // namespace

template <class Real, bool TakesMax>
void pool_bin(const Bin& bin, double initial, const std::byte* image, std::byte* y) {
  const auto* const from = reinterpret_cast<const Real*>(image);
  auto* const to = reinterpret_cast<Real*>(y);
  size_t channel = 0;
  if constexpr (std::is_same_v<Real, float>) {
    // Longer sums are kept in float64, for their accuracy.
    constexpr uint64_t most_float_terms = 256;
    if (!TakesMax && uint64_t{bin.rows.size()} * bin.columns.size() > most_float_terms)
      return pool_strided<float, double, false>(bin, initial, from, 0, to);
    constexpr size_t lanes = lanes_of<float>;
    for (; bin.channel_stride == 1 && channel + 4 * lanes <= bin.channels; channel += 4 * lanes) {
      const auto totals =
          pool_vectors<float, TakesMax, 4>(bin, initial, [&](size_t offset, size_t v) {
            return load<float>(from + channel + offset + v * lanes);
          });
      for (size_t v = 0; v < 4; ++v) store(to + channel + v * lanes, totals[v]);
    }
  }
  pool_strided<Real, Real, TakesMax>(bin, initial, from, channel, to);
}

template PoolBin pool_bin<float, false>;
template PoolBin pool_bin<float, true>;
template PoolBin pool_bin<double, false>;
template PoolBin pool_bin<double, true>;

}  // namespace fourlane::kernels::portable
