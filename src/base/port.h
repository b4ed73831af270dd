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

// What a value is, if it is no tensor.
enum class Container : uint8_t { none, sequence, optional, optional_sequence, map, map_sequence };

// Such as "a sequence".
const char* name_of(Container container);

inline bool is_optional(Container container) {
  return container == Container::optional || container == Container::optional_sequence;
}

// Whether it is a map or a sequence of maps.
inline bool is_map(Container container) { return container >= Container::map; }

// An input or an output of a model.
struct Port {
  std::string name;
  // For a container, this and the shape are those of the values inside.
  DataType type = DataType::unknown;
  // Absent where even the rank is not declared.
  std::optional<std::vector<Dimension>> shape;
  // An input with a default value, which need not be fed.
  bool has_default = false;
  Container container = Container::none;
  // For maps: int64 or string.
  DataType key_type = DataType::unknown;
};

}  // namespace fourlane
