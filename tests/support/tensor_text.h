// Tensors as text, so that a test shows its inputs and outputs in one line:
//
//   int8[2,2]:1,2,3,4   a type, a shape and the elements; half floats are given by their bits
//   float32[2,3]        random elements from -1 to 1, which the text seeds
//   float32[2,3]~2      other random elements
//   int8[2,3]   uint4[6]   random integers
//   [1,2]   [0.5,2]     a list of int64, or of float32 if it has a point
//   3   0.5             a scalar, by the same rule
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace fourlane::test {

bool is_tensor_text(std::string_view text);
Tensor parse_tensor(std::string_view text);
// In the first form above, with floats to six digits.
std::string to_text(const TensorView& tensor);

// The parts of `text` that are not empty, between any of the separators.
std::vector<std::string> split(std::string_view text, std::string_view separators);

}  // namespace fourlane::test
