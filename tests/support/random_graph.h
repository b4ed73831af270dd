#pragma once

#include <cstdint>
#include <string>

namespace fourlane::test {

// A model in the text of onnx_writer.h, the same for a seed on every target. It has one float32
// input, and mixes what the rewrites look for with near misses and with values that are read twice.
// Its operators are continuous and its values stay near 1, so that rounding errors stay small.
std::string random_graph(uint32_t seed);

}  // namespace fourlane::test
