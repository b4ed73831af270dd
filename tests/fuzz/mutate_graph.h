#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fourlane::test {

// Changes a few attributes, shapes, indices or edges of an ONNX file, and keeps it well-formed.
std::string mutate_graph(std::string_view onnx, uint32_t seed);

}  // namespace fourlane::test
