#include "kernels/common/halves.h"

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void widen(Half format, const uint16_t* from, float* to, size_t count) {
  const WideningConstants constants;
  const auto widened = [&](Ints half) {
    return format == Half::float16 ? from_float16(half, constants) : from_bfloat16(half);
  };
  size_t i = 0;
  // Products widen their weights in every run, so this loop is as hot as their own.
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    store(to + i, widened(load_widened(from + i)));
    store(to + i + lanes, widened(load_widened(from + i + lanes)));
  }
  for (; i < count; i += lanes) {
    const size_t n = std::min(lanes, count - i);
    store(to + i, widened(load_widened(from + i, n)), n);
  }
}

void narrow(Half format, const float* from, uint16_t* to, size_t count) {
  for_each_vector(count, [&](size_t i, size_t n) {
    const Floats x = load(from + i, n);
    store_narrowed(to + i, format == Half::float16 ? to_float16(x) : to_bfloat16(x), n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
