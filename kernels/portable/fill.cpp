#include "kernels/portable/fill.h"

#include "kernels/portable/move.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {
namespace {

template <class Element>
Vector<uint8_t> repeated(const std::byte* element) {
  Element value;
  std::memcpy(&value, element, sizeof(value));
  return reinterpret_cast<Vector<uint8_t>>(splat(value));
}

}  // namespace

void fill(const std::byte* element, size_t width, std::byte* to, size_t count) {
  const Vector<uint8_t> pattern = width == 1   ? repeated<uint8_t>(element)
                                  : width == 2 ? repeated<uint16_t>(element)
                                  : width == 4 ? repeated<uint32_t>(element)
                                               : repeated<uint64_t>(element);
  const size_t bytes = count * width;
  if (bytes < vector_bytes) {
    std::byte copies[vector_bytes];
    store(copies, pattern);
    return copy_bytes(copies, to, bytes);
  }
  if (bytes >= long_run && !any(pattern != splat(pattern[0]))) {
    std::memset(to, pattern[0], bytes);
    return;
  }
  for (size_t i = 0; i + vector_bytes < bytes; i += vector_bytes) store(to + i, pattern);
  store(to + bytes - vector_bytes, pattern);
}

}  // namespace fourlane::kernels::portable
