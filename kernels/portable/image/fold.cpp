#include "kernels/portable/image/fold.h"

#include <type_traits>

#include "kernels/portable/vector.h"

namespace fourlane::kernels::portable {

template <class Element>
void fold_row(std::span<const TapRun> runs, size_t stride, const std::byte* windows,
              std::byte* row) {
  constexpr bool is_bool = std::is_same_v<Element, bool>;
  using Lane = std::conditional_t<is_bool, uint8_t, Element>;
  constexpr size_t lanes = lanes_of<Lane>;
  const auto sum = []<class Value>(Value a, Value b) {
    if constexpr (is_bool) {
      return static_cast<Value>(a | b);
    } else {
      return static_cast<Value>(a + b);
    }
  };
  for (const TapRun run : runs) {
    const Lane* from = reinterpret_cast<const Lane*>(windows) + run.first_element;
    Lane* const to = reinterpret_cast<Lane*>(row) + run.first_pixel;
    size_t i = 0;
    if (stride == 1) {
      for (; i + lanes <= run.count; i += lanes)
        store(to + i, sum(load<Lane>(to + i), load<Lane>(from + i)));
    }
    for (; i < run.count; ++i) to[i * stride] = sum(to[i * stride], from[i]);
  }
}

template FoldRow fold_row<float>;
template FoldRow fold_row<double>;
template FoldRow fold_row<bool>;
template FoldRow fold_row<uint8_t>;
template FoldRow fold_row<uint16_t>;
template FoldRow fold_row<uint32_t>;
template FoldRow fold_row<uint64_t>;

}  // namespace fourlane::kernels::portable
