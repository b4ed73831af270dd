#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data_type.h"

namespace fourlane {

// One axis of a declared shape: a fixed size, or free and perhaps named.
struct Dimension {
  Dimension() = default;
  Dimension(std::integral auto fixed) : size(static_cast<int64_t>(fixed)) {}
  Dimension(const char* free) : name(free) {}

  std::optional<int64_t> size;
  std::string name;
};

// Such as "batch, 3, ?".
std::string describe(const std::vector<Dimension>& shape);

// An input or an output of a model.
struct Port {
  std::string name;
  DataType type = DataType::unknown;
  // Absent where even the rank is not declared.
  std::optional<std::vector<Dimension>> shape;
  // An input with a default value, which need not be fed.
  bool has_default = false;
};

}  // namespace fourlane
