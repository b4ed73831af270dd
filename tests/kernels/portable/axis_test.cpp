#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/portable/rank.h"
#include "kernels/portable/reduce.h"
#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

using namespace kernels;
using namespace kernels::portable;

// On both sides of a vector, of the rows that are joined, of a pass and of a tile.
constexpr AxisView views[] = {{2, 0, 3},   {3, 1, 1},    {300, 3, 1},  {2, 4, 1},    {2, 7, 1},
                              {2, 8, 1},   {2, 31, 1},   {260, 37, 1}, {1, 4200, 1}, {2, 9, 2},
                              {2, 35, 3},  {1, 1500, 3}, {2, 9, 4},    {2, 5, 5},    {2, 33, 17},
                              {5, 33, 63}, {2, 33, 65},  {2, 19, 1031}};

// Integers of both signs and any size, or reals that add and multiply exactly. Many are equal.
template <class Element>
std::vector<Element> elements(size_t count, bool with_nan = false) {
  std::vector<Element> result;
  for (const uint8_t byte : random_bytes(count, 1)) {
    if constexpr (std::is_integral_v<Element>) {
      result.push_back(static_cast<Element>((2 * byte + 1) * 0x9e3779b97f4a7c15));
    } else if (with_nan) {
      const float specials[] = {not_a_number, infinity, -infinity, 0.0f, -0.0f};
      result.push_back(byte < 5 ? specials[byte] : static_cast<float>(byte) / 4 - 30);
    } else {
      result.push_back(byte < 2 ? Element{2} : byte < 4 ? Element{0.5} : byte % 2 * 2 - 1);
    }
  }
  return result;
}

size_t size_of(const AxisView& view) { return view.outer * view.length * view.inner; }

size_t index_of(const AxisView& view, size_t line, size_t i) {
  return (line / view.inner * view.length + i) * view.inner + line % view.inner;
}

template <class Element>
bool is_nan(Element value) {
  return std::isnan(static_cast<double>(value));
}

template <class Element>
Element combined(Reduction reduction, Element a, Element b) {
  using Wrapping = std::conditional_t<std::is_integral_v<Element>, uint64_t, Element>;
  const auto wide_a = static_cast<Wrapping>(+a);
  const auto wide_b = static_cast<Wrapping>(+b);
  if (reduction == Reduction::sum) return static_cast<Element>(wide_a + wide_b);
  if (reduction == Reduction::product) return static_cast<Element>(wide_a * wide_b);
  return is_nan(b) || (reduction == Reduction::max ? b > a : b < a) ? b : a;
}

template <class Element>
void check_reduce(Reduction reduction, Element identity) {
  Reduce op{reduction, std::is_floating_point_v<Element>, std::is_signed_v<Element>,
            sizeof(Element), 0};
  std::memcpy(&op.identity, &identity, sizeof(identity));
  for (const AxisView& view : views) {
    const Guarded x(elements<Element>(size_of(view), reduction != Reduction::product));
    const Guarded<Element> y(view.outer * view.inner);
    reduce(op, view, reinterpret_cast<const std::byte*>(x.data()),
           reinterpret_cast<std::byte*>(y.data()));
    size_t wrong = 0;
    for (size_t line = 0; line < y.size(); ++line) {
      Element total = identity;
      for (size_t i = 0; i < view.length; ++i)
        total = combined(reduction, total, x[index_of(view, line, i)]);
      wrong += y[line] != total && !(is_nan(y[line]) && is_nan(total));
    }
    CHECK_MESSAGE(wrong == 0, view.length, " x ", view.inner, " of width ", op.width);
  }
}

template <class Element>
void check_reductions() {
  using Limits = std::numeric_limits<Element>;
  check_reduce<Element>(Reduction::min, Limits::has_infinity ? Limits::infinity() : Limits::max());
  check_reduce<Element>(Reduction::max, Limits::has_infinity ? -Limits::infinity() : Limits::min());
  if (sizeof(Element) == 1) return;
  check_reduce<Element>(Reduction::sum, 0);
  check_reduce<Element>(Reduction::product, 1);
}

TEST_CASE("reductions of every type match a plain loop") {
  check_reductions<int8_t>();
  check_reductions<uint8_t>();
  check_reductions<int32_t>();
  check_reductions<uint32_t>();
  check_reductions<int64_t>();
  check_reductions<uint64_t>();
  check_reductions<double>();
}

template <class Element, Reduction Kind>
void check_scan() {
  for (const AxisView& view : views) {
    const std::vector x = elements<Element>(size_of(view));
    for (int options = 0; options < 4; ++options) {
      const Scan op{view, options % 2 != 0, options >= 2};
      const Guarded y(x);
      scan<Element, Kind>(op, y.data(), y.data());
      size_t wrong = 0;
      for (size_t line = 0; line < view.outer * view.inner; ++line) {
        Element total = Kind == Reduction::product ? 1 : 0;
        for (size_t i = 0; i < view.length; ++i) {
          const size_t at = index_of(view, line, op.is_reversed ? view.length - 1 - i : i);
          const Element before = std::exchange(total, combined(Kind, total, x[at]));
          wrong += y[at] != (op.is_exclusive ? before : total);
        }
      }
      CHECK_MESSAGE(wrong == 0, view.length, " x ", view.inner, " with options ", options);
    }
  }
}

TEST_CASE("running totals match a plain loop, in place and from either end") {
  check_scan<float, Reduction::sum>();
  check_scan<uint32_t, Reduction::sum>();
  check_scan<double, Reduction::product>();
  check_scan<uint64_t, Reduction::product>();
}

TEST_CASE("a running sum of float32 does not drift") {
  for (const size_t inner : {1, 2}) {
    Floats x(inner << 16, 0.1f);
    scan<float, Reduction::sum>({{1, 1 << 16, inner}, false, false}, x.data(), x.data());
    CHECK_EQ(x.back(), 0.1f * (1 << 16));
  }
}

template <class Element, class Position>
void check_find() {
  for (const AxisView& view : views) {
    if (view.length == 0 || view.inner == 2 || view.inner == 3) continue;
    const Guarded x(elements<Element>(size_of(view), true));
    const Guarded<Element> targets(view.outer * view.inner);
    for (size_t line = 0; line < targets.size(); ++line)
      targets[line] = x[index_of(view, line, line * 7 % view.length)];
    for (const bool takes_last : {false, true}) {
      const Guarded<Position> found(targets.size());
      find_targets<Element>(view, takes_last, x.data(), targets.data(), found.data());
      size_t wrong = 0;
      for (size_t line = 0; line < targets.size(); ++line) {
        Position expected = -1;
        for (size_t i = 0; i < view.length && (takes_last || expected < 0); ++i) {
          const Element value = x[index_of(view, line, i)];
          if (is_nan(value) || value == targets[line]) expected = static_cast<Position>(i);
        }
        wrong += found[line] != expected;
      }
      CHECK_MESSAGE(wrong == 0, view.length, " x ", view.inner, " from the end: ", takes_last);
    }
  }
}

TEST_CASE("a target or a NaN is found from either end") {
  check_find<float, int32_t>();
  check_find<double, int64_t>();
  check_find<int32_t, int32_t>();
  check_find<int64_t, int64_t>();
}

// `places` holds each element's place in ascending order, which equal ones share.
void check_top(void (*select)(const Top&, const void*, Ranked*), bool is_unsigned, const void* x,
               const std::vector<int>& places) {
  for (const bool takes_largest : {false, true}) {
    std::vector<uint32_t> order(places.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t i) {
      return std::pair(takes_largest ? -places[i] : places[i], i);
    });
    for (const size_t wanted : {1, 2, 16, 17, 32, 33, 99, 100, 300}) {
      if (wanted > places.size()) break;
      const Top op{places.size(), wanted, takes_largest, is_unsigned};
      const Guarded<Ranked> items(op.room());
      select(op, x, items.data());
      size_t wrong = 0;
      for (size_t i = 0; i < wanted; ++i) wrong += items[i].position != order[i];
      CHECK_MESSAGE(wrong == 0, wanted, " of ", op.length, ", the largest: ", takes_largest);
    }
  }
}

template <class Element, class Stored = Element>
void check_top() {
  for (const size_t length : {1, 2, 16, 17, 33, 300, 701}) {
    const Guarded x(elements<Element>(length, true));
    std::vector<int> places(length);
    for (size_t i = 0; i < length; ++i) {
      for (const Element other : x) places[i] += other < x[i] || (is_nan(x[i]) && !is_nan(other));
    }
    check_top(select_top<Stored>, std::is_unsigned_v<Element>, x.data(), places);
  }
}

TEST_CASE("the best of a row are the front of a stable sort") {
  check_top<float>();
  check_top<double>();
  check_top<int32_t>();
  check_top<int64_t>();
  check_top<uint32_t, int32_t>();
  check_top<uint64_t, int64_t>();
  // Ascending, descending, and all equal.
  for (const int step : {1, -1, 0}) {
    std::vector<int> x(500);
    for (int i = 0; i < 500; ++i) x[i] = i * step;
    check_top(select_top<int32_t>, false, x.data(), x);
  }
}

}  // namespace
}  // namespace fourlane::test
