// The package has two engines. Lite runs what most published models need, and full has everything.
// The row of each operator and lowering names the smaller engine that has it. Lite links copies of
// the tables without the other rows, so the linker drops their names and their functions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

namespace fourlane {

enum class Engine : uint8_t { lite, full };

// Whether this program is linked as the full engine. The link removes from lite whatever is done
// only if this is true.
bool is_full_engine();

template <const auto& Table>
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): a constexpr value is never dynamic.
inline constexpr auto lite_copy = [] {
  using Row = std::remove_cvref_t<decltype(Table[0])>;
  std::array<Row, std::ranges::count(Table, Engine::lite, &Row::engine)> rows{};
  auto kept = rows.begin();
  for (const Row& row : Table) {
    if (row.engine == Engine::lite) *kept++ = row.in_lite();
  }
  return rows;
}();

// Defines lite::name() and full::name(), which give each engine its rows of `table`.
#define FOURLANE_FAMILY(name, table)                                                   \
  namespace lite {                                                                     \
  std::span<std::remove_extent_t<decltype(table)>> name() { return lite_copy<table>; } \
  }                                                                                    \
  namespace full {                                                                     \
  std::span<std::remove_extent_t<decltype(table)>> name() { return table; }            \
  }

}  // namespace fourlane
