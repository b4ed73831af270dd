#include "ops/common/ordering.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fourlane {

uint64_t key_of(Domain domain, Wide value) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if (domain != Domain::real)
    return domain == Domain::signed_integer ? value.bits ^ sign : value.bits;
  if (std::isnan(value.real)) return nan_key;
  const auto bits = std::bit_cast<uint64_t>(value.real + 0.0);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

Address ranked_scratch(Planning& p, size_t count) {
  return p.scratch(DataType::uint64, {count, sizeof(Ranked) / sizeof(uint64_t)}).address;
}

void rank_line(DataType type, const std::byte* x, size_t stride, size_t count, Ranked* to) {
  const Domain domain = domain_of(type);
  for (size_t first = 0; first < count; first += wide_run) {
    Wide values[wide_run];
    const size_t run = std::min(wide_run, count - first);
    load_wide(type, x + first * stride * size_of(type), static_cast<ptrdiff_t>(stride), run,
              values);
    for (size_t i = 0; i < run; ++i) {
      to[first + i] = {key_of(domain, values[i]), static_cast<uint32_t>(first + i)};
    }
  }
}

}  // namespace fourlane
