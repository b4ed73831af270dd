#include "kernels/portable/element_loops/lanes.h"

namespace fourlane::kernels::portable::element_loops {
namespace {

template <class Element>
void repeat(const std::byte* from, size_t count, size_t times, std::byte* to) {
  const size_t bytes = times * sizeof(Element);
  for (size_t i = 0; i < count; ++i, to += bytes) {
    Element element;
    std::memcpy(&element, from + i * sizeof(Element), sizeof(Element));
    const Vector<Element> copies = splat(element);
    store(to, copies);
    for (size_t at = vector_bytes; at < bytes; at += vector_bytes) store(to + at, copies);
  }
}

}  // namespace

void repeat_elements(const std::byte* from, size_t width, size_t count, size_t times,
                     std::byte* to) {
  for_width(width, [&]<class Element>(Element) { repeat<Element>(from, count, times, to); });
}

// In wasm, memcpy() costs more than these loops do for a short run.
void repeat_run(const std::byte* from, size_t bytes, size_t times, std::byte* to) {
  if (bytes < vector_bytes) {
    for (size_t i = 0; i < bytes; ++i) to[i] = from[i];
    if (times == 1) return;
    const Vector<uint8_t> run = load<uint8_t>(to);
    for (size_t i = 1; i < times; ++i) store(to + i * bytes, run);
    return;
  }
  const size_t last = bytes - vector_bytes;
  for (; times > 0; --times, to += bytes) {
    for (size_t i = 0; i < last; i += vector_bytes) store(to + i, load<uint8_t>(from + i));
    store(to + last, load<uint8_t>(from + last));
  }
}

}  // namespace fourlane::kernels::portable::element_loops
