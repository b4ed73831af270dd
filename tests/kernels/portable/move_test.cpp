#include "kernels/portable/move.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "kernels/portable/fill.h"
#include "tests/support/guarded.h"
#include "tests/support/numbers.h"

namespace fourlane::test {
namespace {

using namespace kernels::portable;

std::byte* bytes_of(const Guarded<uint8_t>& array) {
  return reinterpret_cast<std::byte*>(array.data());
}

bool holds(const Guarded<uint8_t>& array, const std::vector<uint8_t>& expected) {
  return std::equal(expected.begin(), expected.end(), array.begin());
}

TEST_CASE("runs of every length are copied and filled") {
  for (size_t count = 0; count <= long_run + 1; ++count) {
    INFO(count);
    const std::vector<uint8_t> given = random_bytes(count, 1);
    const Guarded<uint8_t> to(count);
    copy_bytes(bytes_of(Guarded(given)), bytes_of(to), count);
    CHECK(holds(to, given));
    for (const size_t width : {1, 2, 4, 8}) {
      if (count % width != 0) continue;
      for (const uint8_t last : {7, 8}) {
        std::vector<uint8_t> element(width, 7);
        element.back() = last;
        std::vector<uint8_t> expected(count);
        for (size_t i = 0; i < count; ++i) expected[i] = element[i % width];
        fill(bytes_of(Guarded(element)), width, bytes_of(to), count / width);
        CHECK(holds(to, expected));
      }
    }
  }
}

// From row to row and from column to column, in items.
using ItemStrides = std::array<ptrdiff_t, 2>;

void check_copy(ptrdiff_t size, ptrdiff_t rows, ptrdiff_t columns, ItemStrides from_strides,
                ItemStrides to_strides) {
  INFO(rows, " x ", columns, " of ", size, ", from ", from_strides[0], " ", from_strides[1],
       ", to ", to_strides[0], " ", to_strides[1]);
  const auto extent = [&](ItemStrides strides) {
    return size * (1 + (rows - 1) * std::abs(strides[0]) + (columns - 1) * std::abs(strides[1]));
  };
  const ptrdiff_t first = -size * ((rows - 1) * std::min<ptrdiff_t>(from_strides[0], 0) +
                                   (columns - 1) * std::min<ptrdiff_t>(from_strides[1], 0));
  const Guarded from(random_bytes(extent(from_strides), 1));
  std::vector<uint8_t> expected(extent(to_strides), 0xa5);
  const Guarded to(expected);
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for (ptrdiff_t column = 0; column < columns; ++column) {
      std::memcpy(&expected[size * (row * to_strides[0] + column * to_strides[1])],
                  &from[first + size * (row * from_strides[0] + column * from_strides[1])], size);
    }
  }
  copy_items({.item_size = static_cast<size_t>(size),
              .rows = static_cast<size_t>(rows),
              .columns = static_cast<size_t>(columns),
              .from = {bytes_of(from) + first, size * from_strides[0], size * from_strides[1]},
              .to = {bytes_of(to), size * to_strides[0], size * to_strides[1]}});
  CHECK(holds(to, expected));
}

TEST_CASE("matrices of items are copied through any strides") {
  for (const ptrdiff_t size : {1, 2, 3, 4, 8, 17}) {
    for (const ptrdiff_t rows : {1, 2, 3, 4, 7, 8, 33, 36, 262}) {
      for (const ptrdiff_t columns : {1, 2, 3, 4, 7, 8, 33, 36, 262}) {
        if (rows * columns > 2000) continue;
        for (const ItemStrides from : {ItemStrides{1, rows},
                                       {1, rows + 1},
                                       {1, -rows},
                                       {1, 0},
                                       {columns + 1, 1},
                                       {-2 * columns, -2}}) {
          check_copy(size, rows, columns, from, {columns, 1});
          check_copy(size, rows, columns, from, {columns + 1, 1});
        }
        check_copy(size, rows, columns, {columns, 1}, {1, rows});
      }
    }
  }
}

TEST_CASE("an item is repeated along a long row") {
  for (const ptrdiff_t size : {3, 12, 9000})
    check_copy(size, 2, 8 + 30000 / size, {1, 0}, {9 + 30000 / size, 1});
}

TEST_CASE("items are gathered in any part of the result, and the last one scattered wins") {
  const std::vector<uint32_t> positions{4, 0, 4};
  constexpr size_t length = 5;
  constexpr size_t total = 9;
  for (const size_t size : {1, 2, 3, 4, 8, 40}) {
    const Guarded from(random_bytes(3 * length * size, 2));
    for (size_t first = 0; first < total; ++first) {
      for (size_t last = first; last <= total; ++last) {
        std::vector<uint8_t> expected(total * size);
        const Guarded to(expected);
        for (size_t i = first; i < last; ++i)
          std::memcpy(&expected[i * size], &from[(i / 3 * length + positions[i % 3]) * size], size);
        gather_items({size, length, 3, bytes_of(from), positions.data(), bytes_of(to)}, first,
                     last);
        CHECK(holds(to, expected));
      }
    }
    std::vector<uint8_t> expected(length * size);
    const Guarded to(expected);
    for (size_t i = 0; i < 3; ++i)
      std::memcpy(&expected[positions[i] * size], &from[i * size], size);
    scatter_items(size, bytes_of(from), positions.data(), 3, bytes_of(to));
    CHECK(holds(to, expected));
  }
}

}  // namespace
}  // namespace fourlane::test
