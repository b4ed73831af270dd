#include "kernels/common/halves.h"

#include "kernels/common/rows.h"
#include "kernels/target.h"

namespace fourlane::kernels::FOURLANE_TARGET {

void widen(Half format, const uint16_t* from, float* to, size_t count) {
  for_each_vector(count, [&](size_t i, size_t n) {
    const Ints half = load_widened(from + i, n);
    store(to + i, format == Half::float16 ? from_float16(half) : from_bfloat16(half), n);
  });
}

void narrow(Half format, const float* from, uint16_t* to, size_t count) {
  for_each_vector(count, [&](size_t i, size_t n) {
    const Floats x = load(from + i, n);
    store_narrowed(to + i, format == Half::float16 ? to_float16(x) : to_bfloat16(x), n);
  });
}

}  // namespace fourlane::kernels::FOURLANE_TARGET
