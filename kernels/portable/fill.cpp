#include "kernels/portable/fill.h"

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
    for (size_t i = 0; i < bytes; ++i) to[i] = std::byte{pattern[i]};
    return;
  }
  for (size_t i = 0; i + vector_bytes < bytes; i += vector_bytes) store(to + i, pattern);
  store(to + bytes - vector_bytes, pattern);
}

}  // namespace fourlane::kernels::portable
