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

template <class AnyVector>
void store_first(std::byte* to, AnyVector vector, size_t bytes) {
  copy_bytes(reinterpret_cast<const std::byte*>(&vector), to, bytes);
}

template <class Unsigned>
void count_up(Unsigned start, Unsigned delta, std::byte* to, size_t count) {
  constexpr Unsigned lanes = lanes_of<Unsigned>;
  Vector<Unsigned> values{};
  for (Unsigned lane = 0; lane < lanes; ++lane) values[lane] = start + lane * delta;
  for (; count >= lanes; count -= lanes, to += vector_bytes, values += lanes * delta)
    store(to, values);
  store_first(to, values, count * sizeof(Unsigned));
}

}  // namespace

void fill(const std::byte* element, size_t width, std::byte* to, size_t count) {
  const Vector<uint8_t> pattern = width == 1   ? repeated<uint8_t>(element)
                                  : width == 2 ? repeated<uint16_t>(element)
                                  : width == 4 ? repeated<uint32_t>(element)
                                               : repeated<uint64_t>(element);
  const size_t bytes = count * width;
  if (bytes < vector_bytes) return store_first(to, pattern, bytes);
  if (bytes >= long_run && !any(pattern != splat(pattern[0]))) {
    std::memset(to, pattern[0], bytes);
    return;
  }
  for (size_t i = 0; i + vector_bytes < bytes; i += vector_bytes) store(to + i, pattern);
  store(to + bytes - vector_bytes, pattern);
}

void fill_range(uint64_t start, uint64_t delta, size_t width, std::byte* to, size_t count) {
  if (width == sizeof(uint64_t)) return count_up(start, delta, to, count);
  count_up(static_cast<uint32_t>(start), static_cast<uint32_t>(delta), to, count);
}

void fill_range(double start, double delta, size_t width, std::byte* to, size_t count) {
  constexpr size_t lanes = lanes_of<float>;
  const auto narrowed = [](Vector<double> pair) {
    return __builtin_convertvector(pair, Vector<float, 2>);
  };
  const size_t advance = vector_bytes / width;
  Vector<double> steps{0, 1};
  for (;; count -= advance, to += vector_bytes, steps += static_cast<double>(advance)) {
    Vector<double> values = start + steps * delta;
    // A vector of float32 takes a second pair.
    if (advance == lanes) {
      values = reinterpret_cast<Vector<double>>(__builtin_shufflevector(
          narrowed(values), narrowed(start + (steps + 2) * delta), 0, 1, 2, 3));
    }
    if (count < advance) return store_first(to, values, count * width);
    store(to, values);
  }
}

}  // namespace fourlane::kernels::portable
