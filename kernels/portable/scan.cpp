#include <algorithm>
#include <type_traits>

#include "kernels/portable/reduce.h"
#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

template <class Element, Reduction Kind>
void scan(const Scan& op, const void* input, void* output) {
  using Total = std::conditional_t<std::is_floating_point_v<Element>, double, Element>;
  constexpr size_t lanes = lanes_of<Total>;
  constexpr Total identity = Kind == Reduction::product ? 1 : 0;
  // The running totals of this many columns stay in the L1 cache.
  constexpr size_t strip_width = 1024;
  const auto combine = [](auto a, auto b) { return Kind == Reduction::product ? a * b : a + b; };
  const auto* const x = static_cast<const Element*>(input);
  auto* const y = static_cast<Element*>(output);
  const auto [outer, length, inner] = op.view;
  const bool is_exclusive = op.is_exclusive;
  // Indices wrap, so a step back is a sum too.
  const size_t step = op.is_reversed ? 0 - inner : inner;
  const size_t first_row = op.is_reversed ? length - 1 : 0;
  const size_t in_vectors = inner / lanes * lanes;

  for (size_t column = 0; column < in_vectors; column += strip_width) {
    const size_t width = std::min(strip_width, in_vectors - column);
    for (size_t matrix = 0; matrix < outer; ++matrix) {
      Total totals[strip_width];
      for (size_t row = 0, at = (matrix * length + first_row) * inner + column; row < length;
           ++row, at += step) {
        for (size_t i = 0; i < width; i += lanes) {
          const Vector<Total> before = row == 0 ? splat(identity) : load<Total>(totals + i);
          const Vector<Total> after = combine(
              before, __builtin_convertvector(load<Element, lanes>(x + at + i), Vector<Total>));
          store(totals + i, after);
          using Results = Vector<Element, lanes>;
          store(y + at + i, __builtin_convertvector(is_exclusive ? before : after, Results));
        }
      }
    }
  }
  for (size_t column = in_vectors; column < inner; ++column) {
    for (size_t matrix = 0; matrix < outer; ++matrix) {
      Total total = identity;
      for (size_t row = 0, at = (matrix * length + first_row) * inner + column; row < length;
           ++row, at += step) {
        const Total before = total;
        total = combine(total, Total{x[at]});
        y[at] = static_cast<Element>(is_exclusive ? before : total);
      }
    }
  }
}

template void scan<float, Reduction::sum>(const Scan&, const void*, void*);
template void scan<double, Reduction::sum>(const Scan&, const void*, void*);
template void scan<uint32_t, Reduction::sum>(const Scan&, const void*, void*);
template void scan<uint64_t, Reduction::sum>(const Scan&, const void*, void*);
template void scan<float, Reduction::product>(const Scan&, const void*, void*);
template void scan<double, Reduction::product>(const Scan&, const void*, void*);
template void scan<uint32_t, Reduction::product>(const Scan&, const void*, void*);
template void scan<uint64_t, Reduction::product>(const Scan&, const void*, void*);

}  // namespace fourlane::kernels::portable
