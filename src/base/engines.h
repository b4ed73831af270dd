// The package has two engines. Lite runs what most published models need, and full has everything.
// The row of each operator and lowering names the smaller engine that has it. Lite links copies of
// the tables in which the other rows have no functions, so the linker drops those.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

namespace fourlane {

enum class Engine : uint8_t { lite, full };

// A row that only the full engine has keeps its name, so that lite can tell that a model needs it.
template <const auto& Table>
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): a constexpr value is never dynamic.
inline constexpr auto lite_copy = [] {
  auto rows = std::to_array(Table);
  for (auto& row : rows) row = row.in_lite();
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
